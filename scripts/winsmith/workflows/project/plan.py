"""Decides for each project whether it is installed as a wheel or as a conda package."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version
from rattler import RepoDataRecord

from winsmith.base.addresses import folder_of
from winsmith.base.console import say
from winsmith.base.errors import UsageError, WinsmithError
from winsmith.base.platforms import Platform
from winsmith.conda.channels import OWN_CHANNEL, Channel
from winsmith.environments.manifest.generated import SYNC
from winsmith.formats.requirements import is_set
from winsmith.formats.sdist import has_static_dependencies
from winsmith.formats.wheel import Wheel
from winsmith.pypi.settings import pip_setting
from winsmith.pypi.uv_settings import is_true
from winsmith.resolve.conda_base import CondaBase
from winsmith.resolve.graph import Graph
from winsmith.resolve.pyproject import require_known
from winsmith.resolve.recipes import ProjectRecipe, usable_recipes
from winsmith.resolve.releases import Release, hashes_for
from winsmith.resolve.uv import NoSolutionError
from winsmith.resolve.versions import Resolver
from winsmith.workflows.project.asking import Inquiry, choose, locked_file
from winsmith.workflows.project.team_channel import TeamChannel, version_of


@dataclass
class Plan:
    inquiry: Inquiry
    base: CondaBase
    resolver: Resolver
    releases: dict[str, Release]
    graph: Graph
    recipes: dict[str, ProjectRecipe]  # of the projects that arrive as a recipe's packages
    published: dict[str, RepoDataRecord]  # the team's packages, by project
    team: TeamChannel | None
    newest: dict[str, Version]
    new_recipes: Collection[str] = ()  # the projects whose recipes were written for this plan

    @property
    def platform(self) -> Platform:
        return self.inquiry.platform

    @property
    def names(self) -> dict[str, str]:
        """The conda name of each project that arrives as a package. A set of pins has none."""
        built = {p: "" if is_set(p) else each.package or "" for p, each in self.recipes.items()}
        return built | {project: r.name.normalized for project, r in self.published.items()}

    @property
    def versions(self) -> dict[str, Version]:
        return {name: each.version for name, each in self.releases.items() if each.version}


def make_plan(inquiry: Inquiry, base: CondaBase) -> Plan:
    from winsmith.resolve.older_releases import older_releases  # slow to import

    resolver = inquiry.resolver(base.python, lambda: base.records, base.provided)
    locations, team = inquiry.options.locations, None
    if inquiry.manifest.kind == SYNC and locations.chosen(OWN_CHANNEL):
        team = TeamChannel(locations.address(Channel(OWN_CHANNEL)), inquiry.platform, base.python)
    at_hand = usable_recipes(inquiry.platform, inquiry.manifest.choices.variant)
    fetched = None
    while fetched is None:
        releases, published = _with_teams_versions(inquiry, resolver, team, at_hand)
        recipes = inquiry.chosen_recipes(releases, resolver)
        recipes |= {project: at_hand[project] for project in published.keys() & at_hand.keys()}
        graph = resolver.graph([name for name, each in releases.items() if _is_the_project(each)])
        releases = without_unneeded(releases, graph, recipes, inquiry.platform)
        _require_covered(releases, inquiry, resolver)
        releases = {name: _as_locked(each, inquiry) for name, each in releases.items()}
        fetched = resolver.fetch([each for name, each in releases.items() if name not in published])
    releases |= fetched
    if inquiry.dependencies.lock_is_whole:
        _add_needs(graph, releases)
    newest, notes = older_releases(releases, resolver)
    for warning in (*resolver.warnings, *(f"warning: {note}" for note in notes)):
        say(warning)
    if team and not published:
        say(f"The team's channel {team.address} has no package of any of these projects.")
    _require_own_extras(releases, inquiry)
    recipes = {project: each for project, each in recipes.items() if project in releases}
    published = {project: each for project, each in published.items() if project in releases}
    return Plan(inquiry, base, resolver, releases, graph, recipes, published, team, newest)


def without_unneeded(
    releases: dict[str, Release],
    graph: Graph,
    recipes: Mapping[str, ProjectRecipe],
    platform: Platform,
) -> dict[str, Release]:
    """Leaves out the projects that are needed only through a recipe's `ignore` list."""
    ignored = {project: each.ignored(platform) for project, each in recipes.items()}
    unneeded = graph.reached(graph.direct, {}) - graph.reached(graph.direct, ignored)
    return {name: each for name, each in releases.items() if name not in unneeded}


def _with_teams_versions(
    inquiry: Inquiry,
    resolver: Resolver,
    team: TeamChannel | None,
    recipes: Mapping[str, ProjectRecipe],
) -> tuple[dict[str, Release], dict[str, RepoDataRecord]]:
    """uv's answer, held to the versions that the team has published, and those packages."""
    releases, held = choose(resolver, inquiry.options), set()
    locked = inquiry.locked.packages if inquiry.locked and not inquiry.options.update else []
    while team:
        listed = team.packages_of(
            [name for name, r in releases.items() if not r.is_folder], recipes
        )
        found: dict[str, RepoDataRecord] = {}
        for project, records in listed.items():
            version = releases[project].version
            same = [r for r in records if version and version_of(r) == Version(version.public)]
            kept = {p.sha256 for p in locked if project not in inquiry.options.update_projects}
            same.sort(key=lambda record: (record.sha256 or b"").hex() not in kept)
            found |= {project: same[0]} if same else {}
        lacking = sorted(listed.keys() - found.keys())
        if not lacking:
            return releases, found
        project, records = lacking[0], listed[lacking[0]]
        refusal = team.refusal(
            f"{project} {releases[project].version}, which the requirements lead to", records
        )
        if project in held:
            raise refusal
        held.add(project)
        resolver.additions.constraints.append(
            f"{project}>={records[-1].version},<={records[0].version}"
        )
        try:
            releases = resolver.choose()
        except NoSolutionError as error:
            raise refusal from error
    return releases, {}


def _is_the_project(release: Release) -> bool:
    return bool(release.origin and release.origin.path == ".")


def _require_covered(releases: Mapping[str, Release], inquiry: Inquiry, resolver: Resolver) -> None:
    """Nothing may be installed that the user's lock, or the user's hashes, don't cover."""
    dependencies = inquiry.dependencies
    # A variant's build has needs of its own, which a lock or a hash of another build can't foresee.
    if resolver.routed.keys() & resolver.additions.indexes.keys() & releases.keys():
        return
    if dependencies.lock and not dependencies.lock_is_partial:
        target = inquiry.platform, resolver.python
        listed = {
            each.project for each in dependencies.locked if dependencies.holds(each.marker, *target)
        }
        if missing := [
            n for n, each in releases.items() if n not in listed and not _is_the_project(each)
        ]:
            raise UsageError(
                f"{dependencies.lock} is out of date: it lacks {', '.join(missing)}. "
                f"Run `{dependencies.lock_command}`, or do without it by passing -r pyproject.toml."
            )
    pip_requires = is_true(pip_setting("require-hashes")) or is_true(
        os.environ.get("UV_REQUIRE_HASHES")
    )
    is_required = (
        dependencies.requires_hashes
        or pip_requires
        or resolver.places.settings.get("require-hashes")
    )
    unhashed = [
        n for n, r in releases.items() if r.file and not hashes_for(n, r.file, dependencies)
    ]
    if is_required and unhashed:
        raise WinsmithError(
            f"hashes are required, and the requirements give none for {', '.join(unhashed)}. As in "
            "pip, one --hash asks for all. `uv pip compile --generate-hashes` writes them."
        )


def _as_locked(release: Release, inquiry: Inquiry) -> Release:
    """A server's file that has other bytes than were locked is refused, unless it is to move."""
    options, file = inquiry.options, release.file
    is_moving = options.update or release.name in options.update_projects
    before = locked_file(release.name, inquiry.locked) if inquiry.locked and not is_moving else None
    if before and file and file.name == before[0] and not folder_of(file.url):
        if file.sha256 not in ("", before[1]):
            raise WinsmithError(
                f"refused {file.name}: the lock has the SHA-256 {before[1]}, and the index now has "
                f"{file.sha256}. If you trust the new file, pass --update-package {release.name}."
            )
        return replace(release, file=replace(file, sha256=before[1]))
    return release


def _add_needs(graph: Graph, releases: Mapping[str, Release]) -> None:
    """A whole lock doesn't say which projects are direct: take those that nothing needs."""
    for name, release in releases.items():
        required = Wheel(release.wheel).requirements if release.wheel else []
        names = [canonicalize_name(each.name) for each in required if not each.marker]
        graph.needs[name] = {project for project in releases if project in names}
    graph.direct = {name for name in releases if not graph.users_of(name)}


def _require_own_extras(releases: Mapping[str, Release], inquiry: Inquiry) -> None:
    """Where only a build tells a project's extras, uv merely warns of an unknown one."""
    for release in filter(_is_the_project, releases.values()):
        if release.wheel and not has_static_dependencies(Path()):
            known = Wheel(release.wheel).metadata.get_all("Provides-Extra", [])
            require_known("extra", inquiry.dependencies.extras, known, Path(release.name))
