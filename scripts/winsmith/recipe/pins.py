"""A recipe's pins.toml: which wheels, from which index by name, with which SHA-256."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from winsmith.base.errors import UsageError
from winsmith.base.files import read_text, write_text
from winsmith.base.parsing import load_toml
from winsmith.base.paths import is_installed_copy, own_folder, project_dirs
from winsmith.base.platforms import PLATFORMS, Platform, parse_platform
from winsmith.base.stored import convert, require_format
from winsmith.formats.tags import pythons_served
from winsmith.recipe.model import VARIANTS, Recipe

FORMAT = 1
# The reason that `add` gives under `refuse`, by which `pin` knows that it may lift the refusal.
NO_WHEEL = "upstream ships no wheel for it."
# What stands for the index of a pin that has a `source`.
SOURCE = "source"
_Scope = tuple[Platform | None, str | None]
Table = TypeVar("Table")
Parsed = TypeVar("Parsed")
_shared_document = cache(load_toml)


@dataclass(frozen=True)
class Pin:
    name: str
    version: str
    indexes: dict[_Scope, str]
    files: dict[str, dict[str, str]]  # index name: {file name: SHA-256}
    follows: str | None = None
    versions: dict[str, str] = field(default_factory=dict)  # by index, where one lacks `version`
    source: str | None = None  # a path from the recipe's folder, or an address. It is no index.
    patches: tuple[Path, ...] = ()
    # These three count where the project is compiled.
    defines: tuple[str, ...] = ()  # NAME or NAME=VALUE
    settings: dict[str, str | list[str]] = field(default_factory=dict)  # for the build backend
    variables: dict[str, str] = field(default_factory=dict)

    def at(self, index: str) -> "Pin":
        """With the version that counts for one index."""
        return replace(self, version=self.versions.get(index, self.version))

    @property
    def public_version(self) -> Version:
        """Without a local part such as +cpu."""
        return Version(Version(self.version).public)

    def index_for(self, platform: Platform, variant: str) -> str | None:
        scopes = ((platform, variant), (None, variant), (platform, None), (None, None))
        return next((self.indexes[scope] for scope in scopes if scope in self.indexes), None)

    def platforms_at(self, index: str) -> list[Platform]:
        return [p for p in PLATFORMS if any(self.index_for(p, v) == index for v in VARIANTS)]

    def hashes(self, index: str) -> dict[str, str]:
        """Of the files of the version that counts there."""
        is_pinned = self.at(index).has_version
        return {name: sha for name, sha in self.files.get(index, {}).items() if is_pinned(name)}

    def pythons(self, platform: Platform) -> list[str]:
        """Those that a pinned file serves, in any variant."""
        indexes = {self.index_for(platform, variant) for variant in VARIANTS}
        return pythons_served([n for i in indexes if i for n in self.hashes(i)], platform)

    def has_version(self, filename: str) -> bool:
        """Whether a file is a wheel of this project and version, with any local part (`+cpu`)."""
        try:
            name, version, _, _ = parse_wheel_filename(filename)
        except InvalidWheelFilename:
            return False
        return name == self.name and Version(self.version) in (version, Version(version.public))


def pins_path(recipe: Recipe) -> Path:
    """The user's own recipes/<name>/pins.toml counts before that of an installed winsmith."""
    own = _own_path(recipe)
    return own if own.is_file() else recipe.folder / "pins.toml"


def is_kept_in_step(recipe: Recipe) -> bool:
    """Whether recipe.yaml is to state what the pins say. Pins that lie elsewhere overrule it."""
    return pins_path(recipe).parent == recipe.folder and not is_installed_copy(recipe.file)


def _own_path(recipe: Recipe) -> Path:
    folders = [*project_dirs("recipes"), own_folder("recipes").resolve()]
    paths = [folder / recipe.name / "pins.toml" for folder in folders]
    return next(filter(Path.is_file, paths), paths[-1])


def load_pins(recipe: Recipe) -> dict[str, Pin]:
    path = pins_path(recipe)
    if not path.is_file() and recipe.default_route == "source":
        return {}
    pins = read_tables(path, "wheels", FORMAT, _Table, partial(_parse_pin, folder=path.parent))
    return {pin.name: pin for pin in pins}


def read_tables(
    path: Path, section: str, newest: int, kind: type[Table], parse: Callable[[str, Table], Parsed]
) -> list[Parsed]:
    """pins.toml and source.toml share a shape: a format, and a table for each upstream."""
    document = _shared_document(read_text(path), path)
    require_format(path, document, newest)
    tables = document.get(section)
    if not isinstance(tables, dict) or not tables:
        raise UsageError(f"{path} has no [{section}.NAME] table.")
    parsed = []
    for name, table in tables.items():
        place = f"{path}, [{section}.{name}]"
        typed = convert(table, kind, place)
        try:
            parsed.append(parse(name, typed))
        except (ValueError, UsageError) as error:
            raise UsageError(f"{place}: {error}") from error
    return parsed


class _Table(msgspec.Struct, forbid_unknown_fields=True):
    version: str
    index: str | dict[str, str] = "pypi"
    files: dict[str, dict[str, str]] = {}
    follows: str | None = None
    versions: dict[str, str] = {}
    source: str | None = None
    patches: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    settings: dict[str, str | list[str]] = {}
    variables: dict[str, str] = {}


def _parse_pin(name: str, table: _Table, folder: Path) -> Pin:
    named = table.index.items() if isinstance(table.index, dict) else [("", table.index)]
    indexes = {_parse_scope(scope): SOURCE if table.source else each for scope, each in named}
    if not all(re.fullmatch(r"[\w.-]+", index) for index in indexes.values()):
        raise ValueError("`index` must give names of indexes, not addresses.")
    if unused := table.versions.keys() - indexes.values():
        raise ValueError(f"`versions` names the index {min(unused)!r}, which `index` doesn't.")
    versions = {index: _parse_version(version) for index, version in table.versions.items()}
    hashes = {
        index: {filename: _parse_hash(filename, value) for filename, value in listed.items()}
        for index, listed in table.files.items()
    }
    patches = tuple(folder / patch.replace("\\", "/") for patch in table.patches)
    if len({patch.name.lower() for patch in patches}) < len(patches):
        raise ValueError("`patches` has two files of one name.")
    for define in table.defines:
        if not re.fullmatch(r"[A-Za-z_]\w*(=.*)?", define):
            raise ValueError(f"{define!r} in `defines` must be NAME or NAME=VALUE.")
    return Pin(
        canonicalize_name(name),
        _parse_version(table.version),
        indexes,
        hashes,
        table.follows,
        versions,
        table.source,
        patches,
        table.defines,
        table.settings,
        table.variables,
    )


def _parse_version(text: str) -> str:
    try:
        Version(text)
    except InvalidVersion:
        raise ValueError(f"{text!r} is not a version.") from None
    return text.strip()


def _parse_scope(text: str) -> _Scope:
    """Such as "win-64", "cuda" or "win-arm64/cuda"."""
    parts = [part for part in re.split(r"[/\\]", text.lower()) if part]
    variant = parts.pop() if parts and parts[-1] in VARIANTS else None
    return (parse_platform("/".join(parts)) if parts else None), variant


def _parse_hash(filename: str, value: str) -> str:
    if re.search(r"[/\\]", filename):
        raise ValueError(f"{filename!r} must be a file name without a folder.")
    if not re.fullmatch(r"[0-9a-fA-F]{64}", value.strip()):
        raise ValueError(f"the hash of {filename} is not a SHA-256 (64 hex digits).")
    # PowerShell's Get-FileHash prints capitals.
    return value.strip().lower()


def save_pins(recipe: Recipe, changed: Mapping[str, Pin]) -> Path:
    """Rewrite versions and hashes, and keep the file's comments and order."""
    import tomlkit

    path = pins_path(recipe)
    document: Any = tomlkit.parse(read_text(path))
    for name, table in document["wheels"].items():
        if pin := changed.get(canonicalize_name(name)):
            table["version"] = pin.version
            _replace_hashes(table, pin)
    destination = _own_path(recipe) if is_installed_copy(path) else path
    write_text(destination, re.sub(r"\n*\n\[", "\n\n[", tomlkit.dumps(document)).rstrip() + "\n")
    return destination


def _replace_hashes(table: Any, pin: Pin) -> None:
    import tomlkit

    files = tomlkit.table(is_super_table=True)
    for index, hashes in pin.files.items():
        if hashes:
            files[index] = dict(sorted(hashes.items()))
    table.pop("files", None)
    if files:
        table["files"] = files
