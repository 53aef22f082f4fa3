"""A project's dependency files, in the terms that uv takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.markers import Marker

from winsmith.base.platforms import Platform
from winsmith.formats.requirements import marker_environment
from winsmith.pypi import settings
from winsmith.pypi.settings import Indexes


@dataclass(frozen=True)
class LockedLine:
    """One project in another tool's lock."""

    project: str
    line: str  # as a requirements file has it
    marker: Marker | None = None


@dataclass(frozen=True)
class Route:
    """An index that a project's file names for one project alone."""

    project: str
    address: str
    marker: Marker | None = None
    is_uvs: bool = False  # whether uv follows it by itself
    is_locked: bool = False  # whether it only says where a lock found the project


@dataclass
class Dependencies:
    """uv reads what it can for itself. The lines here are translated from what it can't.

    winsmith reads the files too, but only for what uv leaves to it: logins, hashes and edits.
    """

    extras: Sequence[str] = ()
    groups: Sequence[str] = ()
    files: list[Path] = field(default_factory=list)  # every one that was read
    variables: set[str] = field(default_factory=set)  # that the files refer to

    arguments: list[str] = field(default_factory=list)  # the user's own files, and their options
    settings_folder: Path = Path()  # where uv looks for its settings
    requirements: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    overrides: list[str] = field(default_factory=list)
    excluded: Sequence[str] = ()  # projects and conda packages, by --exclude
    exclude_newer: str = ""
    missing_files: set[str] = field(default_factory=set)  # the projects whose line names one

    indexes: Indexes = field(default_factory=Indexes)
    vendors: dict[str, list[str]] = field(default_factory=dict)  # each with the indexes before it
    routes: list[Route] = field(default_factory=list)
    # "sha256:HEX" and the like, by project, or by file name where a line names no project.
    hashes: dict[str, set[str]] = field(default_factory=dict)
    requires_hashes: bool = False
    only_binary: list[str] = field(default_factory=list)
    build_settings: dict[str, dict[str, Any]] = field(default_factory=dict)  # by project

    lock: Path | None = None  # another tool's, outside of which nothing may be installed
    locked: list[LockedLine] = field(default_factory=list)
    lock_is_whole: bool = False  # whether no other file says what the project requires
    lock_is_partial: bool = False  # whether it lacks what only other systems need
    locked_urls: dict[str, list[str]] = field(default_factory=dict)  # where it names no index
    preferred: list[dict[str, Any]] = field(default_factory=list)  # as pylock.toml lists them

    requires_python: str = ""
    conda_specs: list[str] = field(default_factory=list)
    conda_channels: list[str] = field(default_factory=list)
    targets: dict[str, list[str]] = field(default_factory=dict)  # more conda specs, by platform
    # The listed packages that can't be had, each with the versions that the channels do have.
    conda_blockers: dict[str, str] = field(default_factory=dict)
    # The variables to set, by platform. Those under "" are for all.
    activation: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def lock_command(self) -> str:
        tools = {"poetry.lock": "poetry", "Pipfile.lock": "pipenv"}
        return tools.get(self.lock.name if self.lock else "", "uv") + " lock"

    @property
    def lock_source(self) -> str:
        return "Pipfile" if self.lock_is_partial else "pyproject.toml"

    def holds(self, marker: Marker | None, platform: Platform, python: str) -> bool:
        """Whether a marker is true for a target, with the chosen extras and groups."""
        facts: dict[str, Any] = {"extras": {*self.extras}, "dependency_groups": {*self.groups}}
        facts |= marker_environment(platform, python)
        return not marker or any(
            marker.evaluate(facts | {"extra": extra}, "lock_file") for extra in self.extras or [""]
        )

    def add_index(self, address: str, *, is_main: bool = False) -> bool:
        """Whether uv is to search it. A vendor's index serves only the vendor's own builds."""
        if settings.is_vendors(address):
            self.vendors[address] = list(self.indexes.extra)
        elif is_main:
            self.indexes.main = address
        else:
            self.indexes.extra.append(address)
        return address not in self.vendors
