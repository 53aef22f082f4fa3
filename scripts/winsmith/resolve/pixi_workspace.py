"""Translates the default environment of a project's own pixi workspace, with its pixi.lock."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from rattler import LockFile
from rattler.exceptions import ParseCondaLockError

from winsmith.base.addresses import split_credentials
from winsmith.base.console import say
from winsmith.base.errors import UsageError
from winsmith.base.platforms import PLATFORMS, WIN_64, WIN_ARM64
from winsmith.base.stored import convert
from winsmith.environments.manifest.document import Manifest
from winsmith.environments.manifest.model import (
    DEFAULT,
    Environment,
    Table,
    list_in,
    read_manifest,
    table_in,
    targets_of,
)
from winsmith.environments.manifest.request import specs_of
from winsmith.resolve.dependencies import Dependencies, Route
from winsmith.resolve.pyproject import require_known
from winsmith.resolve.requirements_file import read_lines

_MACHINES = {WIN_64: "AMD64", WIN_ARM64: "ARM64"}
_INDEX_OPTIONS = ("index-url", "extra-index-urls", "find-links")
_OVERRIDES = "dependency-overrides"
_LISTS = {"dependencies", "pypi-dependencies"}


def read_workspace(path: Path, found: Dependencies, drops_builds: bool) -> None:
    """A group names a feature to add."""
    environment = read_manifest(path.parent.resolve())
    manifest = environment.manifest
    named = table_in(manifest.root, "feature")
    if not manifest.is_pyproject:
        require_known("extra", found.extras, [], path)
        require_known("group", found.groups, named, path)
    features = _features(manifest, found.groups, path)
    found.files.append(path)
    for owner in (*features, manifest.workspace):
        entries = [e["channel"] if isinstance(e, dict) else e for e in list_in(owner, "channels")]
        found.conda_channels += [_channel(entry, environment) for entry in entries]

    options = [*(table_in(f, "pypi-options") for f in features), *manifest.pypi_options()[-1:]]
    lines = [line for each in options for line in _index_lines(each, path)]
    overrides = {n: s for each in options[::-1] for n, s in table_in(each, _OVERRIDES).items()}
    found.overrides += [_requirement(name, spec, path, found) for name, spec in overrides.items()]
    by_platform, locked = {}, _locked(environment, features, found)
    for platform in PLATFORMS:
        specs = [spec for feature in features for spec in specs_of(feature, platform.subdir)]
        found.targets[platform.subdir] = [*specs, *locked.get(platform.subdir, [])]
        tables = [t for f in reversed(features) for t in targets_of(f, platform.subdir).values()]
        wheels = {n: s for t in tables for n, s in table_in(t, "pypi-dependencies").items()}
        by_platform[platform] = [_requirement(n, spec, path, found) for n, spec in wheels.items()]
        found.activation[platform.subdir] = _variables(tables, path)
    for platform, own in by_platform.items():
        for line in own:
            is_for_all = all(line in each for each in by_platform.values())
            marker = "" if is_for_all else f" ; platform_machine == '{_MACHINES[platform]}'"
            lines.append(line + marker)
    read_lines("\n".join(dict.fromkeys(lines)), path, found, drops_builds=drops_builds)


def _features(manifest: Manifest, groups: Sequence[str], path: Path) -> list[Table]:
    """Many workspaces leave the default environment empty, and have only named ones."""
    default = manifest.features_of(DEFAULT)
    named = table_in(manifest.root, "feature")
    features = [table_in(named, name) for name in groups] + default
    if manifest.is_pyproject or _keys(default) & _LISTS:
        return features
    others = {
        name: [each for each in manifest.feature_names(name) if _keys([table_in(named, each)])]
        for platform in PLATFORMS
        for name in manifest.environments(platform.subdir)
        if _keys(manifest.features_of(name)) & _LISTS
    }
    if others and not groups:
        choices = (
            "".join(f" --group {feature}" for feature in listed) + f"  (its environment {name})"
            for name, listed in others.items()
        )
        raise UsageError(
            f"the default environment of {path} is empty. Run it again with one of:\n "
            + "\n ".join(choices)
        )
    same = (name for name, listed in others.items() if {*listed} == {*groups})
    return next(map(manifest.features_of, same), features)


def _keys(features: list[Table]) -> set[str]:
    """Of what they hold for Windows, apart from where they apply."""
    tables = (t for f in features for p in PLATFORMS for t in targets_of(f, p.subdir).values())
    filled = {key for table in tables for key in table if table[key]}
    return filled - {"platforms", "target", "system-requirements"}


def _channel(entry: str, environment: Environment) -> str:
    """A folder's path starts at the workspace, and the generated manifest lies elsewhere."""
    return (environment.folder / entry).resolve().as_uri() if entry.startswith(".") else entry


def _index_lines(options: Table, path: Path) -> list[str]:
    if unknown := sorted(options.keys() - {*_INDEX_OPTIONS, _OVERRIDES}):
        raise UsageError(
            f"{path}: `sync` can't follow `{unknown[0]}` in pypi-options. "
            f"`winsmith env lock {path.parent}` has pixi solve the workspace."
        )
    links = convert(options.get("find-links", []), list[dict[str, str]], path)
    lines = [f"--index-url {options['index-url']}"] if "index-url" in options else []
    lines += [f"--extra-index-url {url}" for url in list_in(options, "extra-index-urls")]
    return lines + [f'--find-links "{place}"' for link in links for place in link.values()]


def _requirement(name: str, spec: Any, path: Path, found: Dependencies) -> str:
    spec = spec if isinstance(spec, dict) else {"version": spec}
    extras = f"[{','.join(map(str, list_in(spec, 'extras')))}]" if spec.get("extras") else ""
    if "index" in spec:
        found.routes.append(Route(canonicalize_name(name), split_credentials(str(spec["index"]))))
    if "git" in spec:
        revisions = [f"@{spec[key]}" for key in ("rev", "tag", "branch") if key in spec]
        url = "git+" + str(spec["git"]).removeprefix("git+") + "".join(revisions[:1])
    elif "path" in spec:
        url = (path.parent / str(spec["path"])).resolve().as_uri()
    elif not (url := str(spec.get("url", ""))):
        return f"{name}{extras}{str(spec.get('version', '')).removeprefix('*')}"
    url += f"#subdirectory={spec['subdirectory']}" if "subdirectory" in spec else ""
    return "-e " * bool(spec.get("editable")) + f"{name}{extras} @ {url}"


def _variables(tables: list[Table], path: Path) -> dict[str, str]:
    variables: dict[str, str] = {}
    for activation in (table_in(table, "activation") for table in tables):
        if any(str(name).endswith(".bat") for name in list_in(activation, "scripts")):
            raise UsageError(
                f"{path} has an activation script, which `sync` doesn't run. "
                f"`winsmith env lock {path.parent}` and `winsmith run {path.parent}` do."
            )
        variables |= convert(activation.get("env", {}), dict[str, str], f"{path}: activation.env")
    return variables


def _locked(
    workspace: Environment, features: list[Table], found: Dependencies
) -> dict[str, list[str]]:
    """The conda packages of pixi.lock, by platform. Its wheels become preferences."""
    path, manifest = workspace.folder / "pixi.lock", workspace.manifest
    if not path.is_file():
        return {}
    try:
        lock = LockFile.from_path(path)
    except ParseCondaLockError as error:
        raise UsageError(f"{path} can't be read: {error}") from error
    found.files.append(path)
    names = [name for name in manifest.environments() if manifest.features_of(name) == features]
    if not (environment := next(filter(None, map(lock.environment, names)), None)):
        say("pixi.lock has no environment of these features, so its versions aren't used.")
        return {}
    for platform, wheels in environment.pypi_packages().items():
        own = wheels if str(platform).startswith("win") else []
        found.preferred += [{"name": w.name, "version": w.version} for w in own if w.version]
    return {
        str(platform): [f"{r.name.normalized} =={r.version} {r.build}" for r in records]
        for platform, records in environment.conda_repodata_records().items()
    }
