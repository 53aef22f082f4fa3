"""Finds every project that keeps uv from an answer, and the wheels that each does have."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from winsmith.base.parallel import each_at_once
from winsmith.formats.requirements import without_local
from winsmith.pypi.releases import (
    Releases,
    listed_versions,
    pythons_of,
    windows_wheels,
)
from winsmith.pypi.settings import default_index_at
from winsmith.resolve.graph import user_of
from winsmith.resolve.releases import Release
from winsmith.resolve.uv import MISSING_FILE, NoSolutionError
from winsmith.resolve.versions import Resolver

NAME = r"([a-z0-9][a-z0-9-]*)"
# How uv says that a project has no file that would do. It may name extras, markers and versions.
_LACKS_FILES = re.compile(
    rf"Wheels are (?:available|required) for `{NAME}`|only found wheels for `{NAME}`"
    rf"|{NAME}(?:\[\S*\])?(?:\{{.*?\}})? was not found in the (?:package registry|provided)"
    rf"|there (?:is no version|are no versions) of {NAME}"
    rf"|{NAME}(?:\{{.*?\}})?[=<>!~][^ ]* ha(?:s|ve) no (?:usable )?wheels"
)


@dataclass
class Obstacles:
    """All that stands between the requirements and a target."""

    lacking: dict[str, NoSolutionError] = field(default_factory=dict)  # by project with no file
    conflict: NoSolutionError | None = None  # what remains without those projects
    releases: dict[str, Release] = field(default_factory=dict)  # the answer without them


@dataclass(frozen=True)
class Blocker:
    project: str
    wanted: SpecifierSet
    user: str  # a project that needs it. Empty if the user's own files name it.
    is_listed: bool  # whether any index has a version that is wanted, for any system
    wheels: Releases  # for any Windows

    @property
    def asked(self) -> Releases:
        bounds = without_local(self.wanted)
        return {version: self.wheels[version] for version in bounds.filter(self.wheels)}


def find_obstacles(resolver: Resolver, *, builds: bool) -> Obstacles:
    """uv stops at the first project that has no file, so it is asked again without each."""
    found = Obstacles()
    while True:
        try:
            found.releases = resolver.choose(found.lacking)
        except NoSolutionError as failure:
            names = {name for each in _LACKS_FILES.findall(str(failure)) for name in each if name}
            names |= resolver.dependencies.missing_files if MISSING_FILE in str(failure) else set()
            if not (new := names - found.lacking.keys()):
                return Obstacles(found.lacking, failure)
            found.lacking |= dict.fromkeys(new, failure)
            continue
        sources = [each for each in found.releases.values() if builds and each.is_built]
        if resolver.fetch([each for each in sources if not each.is_folder]) is not None:
            return found


def blockers_in(obstacles: Obstacles, resolver: Resolver) -> list[Blocker]:
    def look_up(project: str) -> Blocker:
        failure = obstacles.lacking[project]
        user, wheels = user_of(project, failure.log), windows_wheels(project, "pypi")
        wanted = _wanted(project, failure)
        allows = partial(without_local(wanted).contains, prereleases=True)
        is_listed = any(map(allows, wheels)) or any(map(allows, listed_versions(project)))
        return Blocker(project, wanted, user, is_listed, wheels)

    projects = sorted(obstacles.lacking.keys() - resolver.dependencies.missing_files)
    with default_index_at(resolver.places_of):
        return each_at_once(look_up, projects)


def _wanted(project: str, failure: NoSolutionError) -> SpecifierSet:
    asked = rf"(?:requires?|depends? on) {project}(?:\[\S*\])?(?:\{{.*?\}})?([=<>!~][^ ]*?)?[,.]?\s"
    bounds = set(re.findall(asked, f"{failure}\n"))
    with suppress(InvalidSpecifier):
        return SpecifierSet(bounds.pop().rstrip("+") if len(bounds) == 1 else "")
    return SpecifierSet()


def pythons_for(blocker: Blocker, resolver: Resolver) -> set[str]:
    """The Pythons for which a version that was asked for has a wheel."""
    return {p for files in blocker.asked.values() for p in pythons_of(files, resolver.platform)}
