"""Asks uv about a project, with what its lock, its recipes and its conda packages add."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from rattler import RepoDataRecord

from winsmith.base.addresses import expand_variables
from winsmith.base.errors import UsageError
from winsmith.base.platforms import Platform
from winsmith.environments.lock.lockfile import Solution
from winsmith.environments.lock.pixi_lock import provided
from winsmith.environments.lock.provenance import Provenance
from winsmith.environments.manifest.generated import CREATE, Choices, GeneratedManifest
from winsmith.pypi.settings import DEFAULT_INDEX, addresses
from winsmith.resolve.dependencies import Dependencies
from winsmith.resolve.dependency_files import read_dependencies
from winsmith.resolve.indexes import Places
from winsmith.resolve.recipes import ProjectRecipe, require_readable, usable_recipes
from winsmith.resolve.releases import Release
from winsmith.resolve.uv import NoSolutionError
from winsmith.resolve.versions import Additions, Resolver
from winsmith.workflows.project.local_state import LocalState
from winsmith.workflows.project.options import Options


def read_files(choices: Choices) -> Dependencies:
    paths = list(map(Path, choices.files))
    found = read_dependencies(
        paths, choices.extras, choices.groups, drops_builds=bool(choices.variant)
    )
    if found.lock and choices.exclude_newer:
        raise UsageError(
            f"{found.lock} decides the versions, so --exclude-newer can't. "
            f'Pass -r {found.lock_source}, or --exclude-newer "".'
        )
    return replace(found, excluded=choices.exclude, exclude_newer=choices.exclude_newer)


@dataclass
class Inquiry:
    """One platform of one environment."""

    manifest: GeneratedManifest
    dependencies: Dependencies
    options: Options
    platform: Platform
    locked: Solution | None
    state: LocalState
    is_python_open: bool = False  # whether neither the user nor the project has fixed it

    def resolver(
        self,
        python: str,
        records: Callable[[], Sequence[RepoDataRecord]],
        provided: Mapping[str, Version],
    ) -> Resolver:
        """`records` gives the conda packages that a build needs, and `provided` their projects."""
        recipes, options = self.candidate_recipes(), self.options
        indexes = {p: addresses(str(r.index))[0] for p, r in recipes.items() if r.has_own_index}
        additions = Additions(
            self._preferences(recipes),
            options=["--refresh"] * options.update
            + [f"--refresh-package={p}" for p in options.update_projects],
            provided=provided,
            indexes=indexes,
            fallbacks=[project for project in indexes if not self._is_chosen(recipes[project])],
            has_variant=bool(self.manifest.choices.variant),
            state=self.state.name,
        )
        builder = self.state.builder(
            self.platform, python, records, lambda: self.dependencies, self.locked
        )
        builder.rebuilds_folders = options.update
        self.state.watch_settings(self.dependencies)
        return Resolver(self.dependencies, self.platform, python, builder, additions)

    def candidate_recipes(self) -> dict[str, ProjectRecipe]:
        """The recipes that are chosen, and those that serve if no index has a wheel."""
        places = Places(self.dependencies)
        routed = {route.project for route in self.dependencies.routes}
        return {
            project: each
            for project, each in usable_recipes(
                self.platform, self.manifest.choices.variant
            ).items()
            if self._is_chosen(each)
            or (each.has_own_index and not places.vendors and project not in routed)
        }

    def chosen_recipes(
        self, releases: Mapping[str, Release], resolver: Resolver
    ) -> dict[str, ProjectRecipe]:
        """For the projects that arrive as a recipe's packages. A folder never does."""
        require_readable(releases)
        indexes = resolver.additions.indexes
        return {
            project: each
            for project, each in self.candidate_recipes().items()
            if project in releases
            and not releases[project].is_folder
            and (self._is_chosen(each) or resolver.routed.get(project) == indexes[project])
        }

    def _is_chosen(self, each: ProjectRecipe) -> bool:
        has_variant = self.manifest.choices.variant in each.recipe.settings.get("variants", ())
        is_changed = each.is_own or bool(each.pin.patches)
        return is_changed or has_variant or self.manifest.kind == CREATE

    def _preferences(self, recipes: Mapping[str, ProjectRecipe]) -> list[dict[str, Any]]:
        """What is locked stays, and a recipe's pinned version is preferred to a newer one."""
        moving, update = self.options.update_projects, self.options.update
        versions = {
            project: str(each.pin.at(each.index or DEFAULT_INDEX).public_version)
            for project, each in recipes.items()
            if not (update and each.is_own)
        }
        locked = None if update else self.locked
        versions |= locked_versions(locked) if locked else {}
        found: dict[str, Any] = {name: {"version": version} for name, version in versions.items()}
        for origin in locked.provenance.origins if locked and locked.provenance else []:
            if origin.commit:
                vcs = {
                    "type": "git",
                    "url": expand_variables(origin.url),
                    "commit-id": origin.commit,
                }
                vcs |= {"requested-revision": origin.requested} if origin.requested else {}
                found[origin.project] = {"vcs": vcs}
        return [{"name": name, **entry} for name, entry in found.items() if name not in moving]


def choose(resolver: Resolver, options: Options) -> dict[str, Release]:
    failure = None
    try:
        if not resolver.dependencies.conda_blockers:
            return resolver.choose()
    except NoSolutionError as error:
        failure = error
    from winsmith.resolve.no_answer import explained  # slow to import

    raise explained(failure, resolver, verbose=options.verbose) from failure


def locked_versions(locked: Solution) -> dict[str, str]:
    """By project, whether it arrives as a wheel or as a package."""
    names = locked.provenance.names if locked.provenance else {}
    found: dict[str, str] = {}
    for package in locked.packages:
        projects = {project for project, name in names.items() if name == package.name}
        # A lock of format 2 names a package's project only where the channel did.
        if not locked.provenance and package.name != "python":
            projects = provided([package]) or {canonicalize_name(package.name)}
        with suppress(InvalidVersion):
            found |= dict.fromkeys(projects, str(Version(package.version)))
    return found | {wheel.name: wheel.version for wheel in locked.wheels}


def locked_file(project: str, locked: Solution) -> tuple[str, str] | None:
    """The name and hash of the sdist or the wheel that the lock takes of a project."""
    provenance = locked.provenance or Provenance()
    files = [(each.file, each.sha256) for each in provenance.origins if each.project == project]
    files += [
        (each.file, each.sha256) for each in provenance.conversions if each.project == project
    ]
    files += [(each.file, each.sha256) for each in locked.wheels if each.name == project]
    return next((file for file in files if file[0]), None)
