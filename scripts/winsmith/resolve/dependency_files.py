"""Finds a project's dependency file, and reads it by its format."""

import re
from collections.abc import Sequence
from pathlib import Path
from subprocess import list2cmdline

from winsmith.base.console import say
from winsmith.base.errors import UsageError
from winsmith.base.files import read_text, read_toml
from winsmith.base.paths import relative
from winsmith.environments.manifest.model import MANIFEST, manifest_in
from winsmith.pypi.uv_settings import project_file, workspace_root
from winsmith.resolve import foreign_locks, pipenv, poetry, pyproject
from winsmith.resolve.dependencies import Dependencies
from winsmith.resolve.environment_yml import read_environment_yml
from winsmith.resolve.requirements_file import read_requirements

# A lock says the most, so it comes first.
_USUAL_NAMES = (
    *("uv.lock", "pylock.toml", "poetry.lock", "pyproject.toml", "requirements.txt"),
    *("environment.yml", "environment.yaml", "setup.py", "Pipfile.lock", "Pipfile", "pixi.toml"),
)
_OTHER_NAMES = ("*requirements*.txt", "*environment*.yml", "*environment*.yaml", "pylock.*.toml")
_MOST_OFFERED = 12
_NOT_READ = {
    "pdm.lock": ("PDM's lock", "`pdm export -f pylock -o pylock.toml`"),
    "conda-lock.yml": ("conda-lock's lock", "the environment.yml that it was made from"),
    "winsmith.lock": ("winsmith's own lock", "`winsmith run`"),
}


def find_dependency_file() -> Path:
    """The one that the current folder's project keeps its dependencies in."""
    found = [Path(name) for name in _USUAL_NAMES if Path(name).is_file()]
    workspaces_lock = Path(relative(workspace_root(Path.cwd().resolve()) / "uv.lock"))
    if workspaces_lock.is_file() and workspaces_lock not in found:
        found.insert(0, workspaces_lock)
    # Many a pyproject.toml holds only a linter's settings.
    useful = [p for p in found if p.name != "pyproject.toml" or pyproject.lists_dependencies(p)]
    if not found:
        for name in filter(lambda name: Path(name).is_file(), _NOT_READ):
            raise _not_read(Path(name))
        if likely := _files_with_other_names():
            raise UsageError(
                "no dependency file here has a usual name. Run it again with "
                + ("one of:" if likely[1:] else "this:")
                + "".join(f"\n  -r {list2cmdline([name])}" for name in likely)
            )
        raise UsageError(
            f"this folder has no dependency file. Name one with -r. Without -r, winsmith looks "
            f"for {', '.join(_USUAL_NAMES)}."
        )
    chosen = (useful or found)[0]
    others = ", ".join(str(path) for path in useful if path != chosen)
    say(f"Using {chosen}" + (f". This folder also has {others}: choose with -r." if others else ""))
    return chosen


def _files_with_other_names() -> list[str]:
    """Here or one folder down. They are often one for each GPU or system, so the user chooses."""
    below = [f"[!.]*/{pattern}" for pattern in _OTHER_NAMES]
    patterns = [*_OTHER_NAMES, "requirements/*.txt", *below]
    found = (file for each in patterns for file in sorted(Path().glob(each)) if file.is_file())
    return list(dict.fromkeys(file.as_posix() for file in found))[:_MOST_OFFERED]


def read_dependencies(
    paths: Sequence[Path],
    extras: Sequence[str] = (),
    groups: Sequence[str] = (),
    *,
    drops_builds: bool = False,
) -> Dependencies:
    """With `drops_builds`, a variant decides which of a vendor's builds is taken."""
    found = Dependencies(extras, groups)
    for path in paths:
        name = path.name.lower()
        if path.name in _NOT_READ:
            raise _not_read(path)
        if name == "uv.lock":
            is_member_here = workspace_root(Path.cwd().resolve()) == path.parent.resolve()
            foreign_locks.read_uv_lock(path, Path() if is_member_here else path.parent, found)
        elif name == "poetry.lock":
            found.lock = path
            poetry.read_poetry_lock(path, found)
            pyproject.read_pyproject(path.with_name("pyproject.toml"), found)
        elif name in ("pipfile", "pipfile.lock"):
            lock = path if name.endswith(".lock") else None
            pipenv.read_pipfile(
                path.with_name("Pipfile") if lock else path, lock, found, drops_builds
            )
        elif name in (MANIFEST, "pixi.lock"):
            _read_pixi(path.with_name(MANIFEST), found, drops_builds)
        elif name.endswith(".toml") and "lock-version" in read_toml(path):
            foreign_locks.read_pylock(path, found)
        elif name.endswith(".toml"):
            pyproject.read_pyproject(path, found)
            if manifest_in(path.parent) == path:
                _read_pixi(path, found, drops_builds)
        elif name in ("setup.py", "setup.cfg"):
            read_text(path)  # for its error
            found.files.append(path)
            pyproject.install_folder(path.parent, found)
        elif name.endswith((".yml", ".yaml")):
            read_environment_yml(path, found, drops_builds)
        else:
            _require_list_of_requirements(path)
            read_requirements(path, found, drops_builds=drops_builds)
    has_parts = any(
        f.suffix in (".toml", ".py", ".cfg") or f.name == "Pipfile" for f in found.files
    )
    if (extras or groups) and not has_parts:
        raise UsageError(f"{paths[0]} has no extras or groups. Those belong to a pyproject.toml.")
    # As in pip, one hash in a requirements file asks for all.
    found.requires_hashes |= not found.lock and any(found.hashes.values())
    settings_file = project_file(found.settings_folder)
    if settings_file and settings_file.is_relative_to(Path.cwd().resolve()):
        found.files.append(settings_file)
    return found


def _read_pixi(path: Path, found: Dependencies, drops_builds: bool) -> None:
    from winsmith.resolve.pixi_workspace import read_workspace  # slow to import

    read_workspace(path, found, drops_builds)


def _not_read(path: Path) -> UsageError:
    kind, instead = _NOT_READ[path.name]
    return UsageError(f"{path} is {kind}, which winsmith doesn't read: use {instead}.")


def _require_list_of_requirements(path: Path) -> None:
    text = read_text(path)
    if re.search(r"(?m)^(@EXPLICIT|# \$ conda create)", text):
        raise UsageError(
            f"{path} is a list of conda packages, which winsmith doesn't read: use the "
            "environment.yml that `conda env export --from-history` writes."
        )
    lines = (line.strip() for line in text.split("\n"))
    if next((line for line in lines if line[:1] not in "#"), "").startswith(("[", "{", "<")):
        raise UsageError(
            f"{path} looks like TOML, JSON or XML, and is no format that winsmith reads: "
            f"use one of {', '.join(_USUAL_NAMES)}."
        )
