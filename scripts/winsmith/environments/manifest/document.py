"""Finds its way around a pixi manifest, for what must work without pixi: checking and installing.

What a manifest's tables mean, and whether they are valid, is left to pixi.
"""

import re
from collections.abc import Iterator
from typing import Any

from winsmith.base.errors import UsageError
from winsmith.base.platforms import parse_platform

PYPROJECT = "pyproject.toml"
DEFAULT = "default"

_SPEC_TABLES = ("dependencies", "host-dependencies", "build-dependencies", "constraints")
_SELECTORS = {"win": ["win"], "linux": ["unix", "linux"], "osx": ["unix", "osx", "macos"]}
_FAMILIES = {name for names in _SELECTORS.values() for name in names}
_OTHER_PLATFORMS = re.compile(r"(linux|osx)-\w+")

Table = dict[str, Any]


class Manifest:
    """A parsed pixi.toml or pyproject.toml. Its tables are the document's own, not copies."""

    def __init__(self, document: Table, filename: str) -> None:
        self.document, self.filename = document, filename
        tool = table_in(document, "tool")
        self.settings = table_in(tool, "winsmith")
        self.is_pyproject = filename == PYPROJECT
        self.root = table_in(tool, "pixi") if self.is_pyproject else document
        self.workspace = table_in(self.root, "workspace") or table_in(self.root, "project")

    def features(self) -> dict[str, Table]:
        """Every feature, by its dotted key. The manifest's top level is the default feature."""
        named = table_in(self.root, "feature")
        return {"": self.root, **{f"feature.{name}.": table_in(named, name) for name in named}}

    def features_of(self, environment: str) -> list[Table]:
        """The features that make up an environment. An earlier one takes precedence."""
        named = table_in(self.root, "feature")
        features = [table_in(named, name) for name in self.feature_names(environment)]
        is_apart = self._entry(environment).get("no-default-feature")
        return features if is_apart else [*features, self.root]

    def feature_names(self, environment: str) -> list[str]:
        return list(map(str, list_in(self._entry(environment), "features")))

    def _entry(self, environment: str) -> Table:
        entry = table_in(self.root, "environments").get(environment, {})
        return entry if isinstance(entry, dict) else {"features": entry}

    def environments(self, platform: str | None = None) -> list[str]:
        """The names of all environments, or of those whose features all allow a platform."""
        names = list(dict.fromkeys([DEFAULT, *table_in(self.root, "environments")]))
        if not platform:
            return names
        return [name for name in names if all(_has(f, platform) for f in self.features_of(name))]

    def tables(self, platform: str | None = None) -> dict[str, Table]:
        """Every feature and target, or those for a platform, by its place in the manifest."""
        return {
            place + target: table
            for place, feature in self.features().items()
            for target, table in targets_of(feature, platform).items()
        }

    def channel_entries(self) -> Iterator[tuple[Any, int | str]]:
        """Each place that names a channel, as a list or table and the key into it."""
        for owner in (self.workspace, *self.features().values()):
            entries = list_in(owner, "channels")
            for number, entry in enumerate(entries):
                yield (entry, "channel") if isinstance(entry, dict) else (entries, number)
        yield from ((spec, "channel") for spec in self.conda_specs() if "channel" in spec)

    def conda_dependencies(self) -> list[Table]:
        """Every table that lists conda packages."""
        return [table_in(table, key) for table in self.tables().values() for key in _SPEC_TABLES]

    def conda_specs(self) -> list[Table]:
        """The conda dependencies that are written as tables, which may name a place."""
        listed = self.conda_dependencies()
        return [spec for specs in listed for spec in specs.values() if isinstance(spec, dict)]

    def pypi_specs(self) -> list[Table]:
        """The PyPI dependencies that are written as tables, which may name a place."""
        listed = [table_in(table, "pypi-dependencies") for table in self.tables().values()]
        return [spec for specs in listed for spec in specs.values() if isinstance(spec, dict)]

    def pypi_options(self, environment: str | None = None) -> list[Table]:
        features = self.features_of(environment) if environment else self.features().values()
        return [table_in(owner, "pypi-options") for owner in (*features, self.workspace)]


def platform_name(text: str) -> str:
    """conda's name for a platform, from any usual spelling of a Windows one."""
    name = text.strip().lower()
    return name if _OTHER_PLATFORMS.fullmatch(name) else parse_platform(text).subdir


def selector_name(text: str) -> str:
    return text if text in _FAMILIES else platform_name(text)


def selects(selector: str, platform: str) -> bool:
    """Whether a [target] table is for a platform, by the platform's name or its family's."""
    return selector_name(selector) in (platform, *_SELECTORS[platform.partition("-")[0]])


def targets_of(feature: Table, platform: str | None) -> dict[str, Table]:
    """A feature and its targets, for a platform or for all. A later one takes precedence."""
    targets = table_in(feature, "target")
    found = {"": feature}
    for name in targets:
        place = f"target.{selector_name(name)}."
        if place in found:
            raise UsageError(f"[target.{name}] is a second table for {selector_name(name)}.")
        if not platform or selects(name, platform):
            found[place] = table_in(targets, name)
    return found


def table_in(parent: Table, key: str) -> Table:
    table = parent.get(key, {})
    if not isinstance(table, dict):
        raise UsageError(f"`{key}` must be a table.")
    return table


def list_in(parent: Table, key: str) -> list[Any]:
    entries = parent.get(key, [])
    if not isinstance(entries, list):
        raise UsageError(f"`{key}` must be a list.")
    return entries


def _has(feature: Table, platform: str) -> bool:
    listed = [platform_name(str(name)) for name in list_in(feature, "platforms")]
    return platform in listed or "platforms" not in feature
