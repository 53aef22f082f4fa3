"""The Python projects that are installed in a prefix, and the modules that each provides."""

import csv
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from winsmith.formats import modules
from winsmith.formats.wheel import SITE_PACKAGES

_SOURCE_PATTERNS = ("*.py", "*/__init__.py", "*/*/__init__.py", "*/*/*/__init__.py")


@dataclass(frozen=True)
class Project:
    name: str
    files: dict[str, Path]  # by their paths below the import path's folder that holds them
    commands: set[str]  # the modules that its console and GUI scripts start
    extras: set[str]  # the projects that it requires only with an extra
    is_local: bool  # it was installed from a folder of source code

    def main_modules(self) -> list[str]:
        """What a user of the project imports. No metadata says so, hence several guesses."""
        found = modules.top_level_modules(self.files)
        named = [module for module in found if _squeezed(module) == _squeezed(self.name)]
        named = list(filter(_is_public, named)) or named
        public = sorted(filter(_is_public, modules.packages(self.files).intersection(found)))
        if self.is_local:
            # Any other file in a source folder may be a script, such as train.py.
            started = {
                name for module in self.commands for name in (module, *modules.parents(module))
            }
            likely = named or [m for m in found if m in started or (m in public and "." not in m)]
        else:
            likely = named or public or found
        depth = min((module.count(".") for module in likely), default=0)
        return [module for module in likely if module.count(".") == depth]


def installed_projects(prefix: Path, names: set[str]) -> dict[str, Project]:
    """Those of the canonical `names` that the prefix holds."""
    site, found = prefix / SITE_PACKAGES, {}
    for name in names:
        for distribution in distributions(name=name, path=[str(site)]):
            origin = json.loads(distribution.read_text("direct_url.json") or "{}")
            points = distribution.entry_points
            found[name] = Project(
                name,
                _files(distribution, site, _editable_source(origin)),
                {point.module for point in points if point.group.endswith("_scripts")},
                _needed_by_extras(distribution),
                is_local="dir_info" in origin,
            )
    return found


def _files(distribution: Distribution, site: Path, source: Path | None) -> dict[str, Path]:
    rows = csv.reader((distribution.read_text("RECORD") or "").splitlines())
    recorded = [row[0].replace("\\", "/") for row in rows if row]
    added = [f for path in recorded if path.endswith(".pth") for f in _added_folders(site / path)]
    declared = (distribution.read_text("top_level.txt") or "").split()
    if source:
        # What an editable install records is only its .pth file, or its import hook.
        return _files_in(added or [source / "src", source], declared)
    if not recorded:  # as in some conda packages
        return _files_in([site], declared or [distribution.name.replace("-", "_")])
    inner = [f.relative_to(site).as_posix() + "/" for f in added if site in f.parents]
    files = {}
    for path in recorded:
        root = max((folder for folder in inner if path.startswith(folder)), key=len, default="")
        files[path.removeprefix(root)] = site / path
    return files


def _files_in(folders: list[Path], declared: list[str]) -> dict[str, Path]:
    """Enough of the folders' files to show their outermost modules."""
    files = {
        file.relative_to(folder).as_posix(): file
        for folder in folders
        for pattern in _SOURCE_PATTERNS
        for file in folder.glob(pattern)
    }
    return {
        path: file
        for path, file in files.items()
        if not declared or path.partition("/")[0].removesuffix(".py") in declared
    }


def _added_folders(pth: Path) -> list[Path]:
    """The folders that a .pth file puts on the import path."""
    lines = pth.read_text("utf-8-sig", "replace").splitlines() if pth.is_file() else []
    paths = [line.strip() for line in lines if line.strip() and not line.startswith("import ")]
    folders = (os.path.normpath(pth.parent / _on_this_machine(path)) for path in paths)
    return [Path(folder) for folder in folders if os.path.isdir(folder)]


def _editable_source(origin: dict[str, object]) -> Path | None:
    match origin:
        case {"dir_info": {"editable": True}, "url": str(url)}:
            return _on_this_machine(url2pathname(urlsplit(url).path))
    return None


def _on_this_machine(path: str) -> Path:
    """Wine shows Linux's files as drive Z:."""
    if os.name == "nt":
        return Path(path)
    return Path(path.replace("\\", "/").removeprefix("/Z:").removeprefix("Z:"))


def _needed_by_extras(distribution: Distribution) -> set[str]:
    names: set[str] = set()
    for line in distribution.requires or ():
        with suppress(InvalidRequirement):
            requirement = Requirement(line)
            if "extra" in str(requirement.marker):
                names.add(canonicalize_name(requirement.name))
    return names


def _is_public(module: str) -> bool:
    return not module.rpartition(".")[2].startswith("_")


def _squeezed(name: str) -> str:
    return canonicalize_name(name).replace("-", "")
