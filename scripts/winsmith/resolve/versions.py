"""Settles which version of each project a target gets. uv's answer is final.

uv is asked again only when it lacked a fact: what a source's build says that it requires, that a
source can't be built, or that a project has an index of its own. The facts only grow, so the
asking ends.
"""

import re
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from packaging.version import Version

from winsmith.base.addresses import has_secret_beyond_login, with_credentials
from winsmith.base.cache import work_folder
from winsmith.base.console import say
from winsmith.base.errors import WinsmithError
from winsmith.base.parallel import each_at_once
from winsmith.base.paths import cache_dir
from winsmith.base.platforms import Platform
from winsmith.formats.requirements import split_python
from winsmith.formats.sdist import release_in
from winsmith.formats.wheel_writer import write_wheel
from winsmith.pypi import settings
from winsmith.resolve import uv
from winsmith.resolve.dependencies import Dependencies
from winsmith.resolve.graph import Graph
from winsmith.resolve.indexes import Places
from winsmith.resolve.releases import Builder, BuildError, Release, release_of, with_wheel
from winsmith.resolve.requirements_file import VENDORS_BUILD
from winsmith.resolve.routing import Router

# --exclude also takes conda's names, such as _libgcc_mutex, which uv would refuse.
_PROJECT = re.compile(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?")


@dataclass
class Additions:
    """What winsmith adds to the user's own requirements."""

    preferred: list[dict[str, Any]] = field(default_factory=list)  # as pylock.toml lists them
    constraints: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    provided: Mapping[str, Version] = field(default_factory=dict)  # by conda packages
    indexes: Mapping[str, str] = field(default_factory=dict)  # of recipes: by project, its address
    fallbacks: Collection[str] = ()  # those of them that the user's indexes serve if they can
    has_variant: bool = False  # whether those indexes replace the vendors' in the user's files
    # Stays the same until a source or a setting is edited. uv and the router cache under it.
    state: str = ""
    for_a_build: bool = False


@dataclass(frozen=True)
class FailedBuild:
    version: Version
    error: BuildError


class Resolver:
    def __init__(
        self,
        dependencies: Dependencies,
        platform: Platform,
        python: str,  # X.Y.Z
        builder: Builder,
        additions: Additions,
    ) -> None:
        self.dependencies, self.places = dependencies, Places(dependencies)
        self.platform, self.python = platform, python
        self.builder, self.additions = builder, additions
        self.failed_builds: dict[str, FailedBuild] = {}
        self.warnings: list[str] = []
        self.routed: dict[str, str] = {}  # the address of each project with an index of its own
        self.built: dict[str, Path] = {}  # the wheel of each source that uv has asked about
        self._answer = uv.Answer([], [])

    def choose(self, excluded: Collection[str] = ()) -> dict[str, Release]:
        """uv's answer, less what conda packages provide. No wheel is fetched for it."""
        with self._asking(excluded) as (request, router):
            while not self._is_settled(request, router):
                request.arguments += self._without_failed_builds()
            self.routed, self.warnings = router.routed, self._answer.warnings
        for project in self.routed.keys() & self.additions.indexes.keys():
            # The user's hashes are of another build. The recipe's pin has this one's.
            self.dependencies.hashes[project] = set()
        packages = [p for p in self._answer.packages if p["name"] not in self.additions.provided]
        target = self.dependencies, self.platform, self.python
        return {package["name"]: release_of(package, *target) for package in packages}

    def fetch(self, releases: Sequence[Release]) -> dict[str, Release] | None:
        """The releases with their wheels. None if a build failed, and uv must choose again."""

        def attempt(release: Release) -> Release | None:
            try:
                return with_wheel(release, self.dependencies, self.builder)
            except BuildError as error:
                origin = release.origin
                if not origin or origin.path or origin.url or not release.version:
                    raise
                self._note_failure(release.name, release.version, error)
                return None

        fetched = each_at_once(attempt, releases)
        return None if None in fetched else {each.name: each for each in fetched if each}

    def wheels(self) -> list[Release]:
        """Every release of the answer, with its wheel."""
        while (fetched := self.fetch(list(self.choose().values()))) is None:
            pass
        return list(fetched.values())

    def graph(self, own: Collection[str] = ()) -> Graph:
        """Of the last answer. `own` names the projects whose needs are the user's own."""
        versions = {package["name"]: package.get("version") for package in self._answer.packages}
        return Graph.of(self._answer.log, versions, own)

    def newest(self, projects: Collection[str]) -> list[dict[str, Any]]:
        """The newest release of each that has a wheel for any platform."""
        with self._asking() as (request, _):
            lines = {"": [*self.places.lines(), *projects]}
            alone = replace(request, arguments=[], lines=lines, preferred=[])
            return uv.choose(alone, "--universal", "--no-deps", "--only-binary=:all:").packages

    def is_allowed(self, project: str, version: Version) -> bool:
        """Whether the requirements would take this version, if it had a wheel for the target."""
        with self._asking() as (request, router), work_folder() as work:
            request.lines[""].append(self._empty_wheels({project: version}, work))
            request.preferred = [p for p in self._answer.packages if "wheels" in p]
            request.preferred = [
                {key: p[key] for key in ("name", "version")} for p in request.preferred
            ]
            request.lines["--constraints"].append(f"{project}=={version}")
            try:
                return bool(uv.choose(request, *self._date_limit(router)))
            except (WinsmithError, uv.UnbuiltSourcesError):
                return False

    def places_of(self, project: str) -> list[str]:
        """Where uv looks for a project, in its order."""
        routes = {r.project: r.address for r in self.places.routes(self.platform, self.python)}
        if address := self.routed.get(project) or routes.get(project):
            return [settings.placed(address)]
        return [*self.places.searched, *(settings.LINKS + link for link in self.places.links)]

    def _is_settled(self, request: uv.Request, router: Router) -> bool:
        try:
            self._answer = uv.choose(request, *self._date_limit(router))
        except uv.UnbuiltSourcesError as stop:
            each_at_once(self._build_source, stop.sources)
            return False
        except WinsmithError as error:
            is_about_projects = isinstance(error, uv.NoSolutionError) or "index.html" in str(error)
            if is_about_projects and router.after_failure(str(error)):
                return False
            raise
        names = {
            package["name"]
            for package in self._answer.packages
            if "wheels" in package or "sdist" in package
        }
        has_variant = self.additions.has_variant
        if router.look_aside(names, {} if has_variant else self.places.vendors):
            return False
        # A project that needs one from a recipe's index may have a build of its own there.
        leaders = {
            p: address for p, address in router.routed.items() if p in self.additions.indexes
        }
        if not has_variant or not leaders.keys() & names:
            return True
        needs = self.graph().needs
        users = [name for name in names if needs[name] & leaders.keys()]
        return not router.look_aside(
            users, dict.fromkeys(leaders.values(), self.places.searched[:-1])
        )

    def _date_limit(self, router: Router) -> list[str]:
        if not (limit := self.dependencies.exclude_newer):
            return []
        # uv would end a day in this machine's time zone, and a colleague's lock would differ.
        limit += "T23:59:59Z" if re.fullmatch(r"\d{4}-\d\d-\d\d", limit) else ""
        # uv passes over every file that has no date, as those of a vendor's index.
        exempt = [f"--exclude-newer-package={project}=false" for project in router.undated]
        return [f"--exclude-newer={limit}", *exempt]

    def _taken_for_granted(self) -> list[str]:
        """Before Python 3.12 every venv had setuptools, so projects of that time don't list it."""
        is_old = self.dependencies.exclude_newer and Version(self.python) < Version("3.12")
        return ["setuptools"] if is_old and not self.dependencies.requires_hashes else []

    def _build_source(self, source: uv.Source) -> None:
        key, tree, editable = source
        try:
            self.built[key] = self.builder.build_tree(tree, editable).path
        except BuildError as error:
            # Only an sdist from an index has other releases to fall back on.
            name, version = release_in(tree)
            if not version or not {"pypi", "index"} & {*tree.parts[-6:-4]}:
                raise
            self._note_failure(name, version, error)

    def _note_failure(self, project: str, version: Version, error: BuildError) -> None:
        if project in self.failed_builds and self.failed_builds[project].version == version:
            raise error
        say(f"warning: {error}")
        self.failed_builds[project] = FailedBuild(version, error)

    def _without_failed_builds(self) -> Iterator[str]:
        for project, failed in self.failed_builds.items():
            yield f"--only-binary={project}"
            if not failed.version.is_prerelease:
                yield f"--prerelease-package={project}=disallow"

    @contextmanager
    def _asking(self, excluded: Collection[str] = ()) -> Iterator[tuple[uv.Request, Router]]:
        dependencies, additions = self.dependencies, self.additions
        with ExitStack() as stack:
            routes = self._routes
            listed = [
                *routes.values(),
                *self.places.vendors,
                *chain(*dependencies.locked_urls.values()),
            ]
            is_secret = has_secret_beyond_login() or any(with_credentials(a) != a for a in listed)
            if additions.state and not is_secret:
                pages = cache_dir("uv") / f"pages-{additions.state}"
            else:
                pages = stack.enter_context(work_folder())
                pages.chmod(0o700)
            tags = dict.fromkeys(additions.fallbacks, self.platform.wheel_tag)
            router = Router(pages, self.places, {**routes, **self.routed}, tags)
            locks = self.places.routes(self.platform, self.python)
            router.add(
                [*self.routed, *(r.project for r in locks if r.is_locked and r.project in routes)]
            )
            arguments = [*dependencies.arguments, *additions.options, *self.places.arguments()]
            arguments += self._without_failed_builds()
            # uv keeps a source's metadata apart for each value of a build setting.
            state = additions.state or pages.name
            arguments.append(f"-Cwinsmith={self.platform}-{self.python}-{state}")
            locked = self._locked_lines()
            provided = [f"{name}=={version}" for name, version in additions.provided.items()]
            lines = {
                "": [*dependencies.requirements, *(locked if dependencies.lock_is_whole else [])],
                "--constraints": [*dependencies.constraints, *additions.constraints, *provided],
                "--overrides": dependencies.overrides,
                "--excludes": sorted(
                    {*excluded, *filter(_PROJECT.fullmatch, dependencies.excluded)}
                ),
            }
            lines[""] += self._taken_for_granted()
            # An override in the user's settings replaces a requirement, but not a constraint.
            lines["--constraints"] += [line for line in locked if not line.startswith("-e ")]
            if additions.provided:
                lines[""].append(
                    self._empty_wheels(additions.provided, stack.enter_context(work_folder()))
                )
            request = uv.Request(
                self.platform,
                self.python,
                stack.enter_context(work_folder()),
                arguments,
                lines,
                self.places.variables([name + pages.as_uri() for name in self._names_of_pages()]),
                dependencies.settings_folder,
                [*dependencies.preferred, *additions.preferred],
                self.built,
                additions.for_a_build,
            )
            yield request, router

    @cached_property
    def _routes(self) -> dict[str, str]:
        """The projects that uv would look for in the wrong place."""
        routes = self.places.routes(self.platform, self.python)
        searched = [address.rstrip("/") for address in self.places.searched]
        uvs = {
            route.project for route in routes if route.is_uvs and not self._is_moved(route.address)
        }
        found = {
            route.project: settings.placed(route.address)
            for route in routes
            if route.project not in uvs
            and not (route.is_locked and route.address.rstrip("/") in searched)
            and not (self.additions.has_variant and settings.is_vendors(route.address))
        }
        return {**self.additions.indexes, **found}

    def _is_moved(self, address: str) -> bool:
        has_variant = self.additions.has_variant
        return settings.is_vendors(address) and (has_variant or settings.placed(address) != address)

    def _names_of_pages(self) -> list[str]:
        """The router's folder takes the place of a vendor's index in uv's settings, by its name."""
        tables = [index for index in self.places.settings.get("index", []) if "name" in index]
        replaced = [
            f"{index['name']}="
            for index in tables
            if self._is_moved(index["url"])
            or (settings.is_vendors(index["url"]) and not index.get("explicit"))
        ]
        return ["", *replaced]

    def _locked_lines(self) -> list[str]:
        dependencies = self.dependencies
        target = self.platform, self.python
        lines = [
            each.line for each in dependencies.locked if dependencies.holds(each.marker, *target)
        ]
        return (
            [VENDORS_BUILD.sub("", line) for line in lines] if self.additions.has_variant else lines
        )

    def _empty_wheels(self, versions: Mapping[str, Version], folder: Path) -> str:
        """A line that shows uv wheels with only a name and a version, which it takes as given."""
        tag = "cp" + split_python(self.python)[0].replace(".", "")
        for name, version in versions.items():
            stem = f"{name.replace('-', '_')}-{version}"
            about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n".encode()
            # The build number makes uv prefer it to the index's own wheel.
            path = folder / f"{stem}-9999-{tag}-{tag}-{self.platform.wheel_tag}.whl"
            members = [(f"{stem}.dist-info/METADATA", about)]
            write_wheel(path, members, f"{stem}.dist-info/RECORD", zipfile.ZIP_STORED)
        return f"--find-links {folder.as_uri()}"
