"""What to tell the user when uv finds no answer, or one with an older release than it might be."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from packaging.markers import Marker
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from winsmith.base.errors import UsageError, WinsmithError
from winsmith.base.parallel import each_at_once
from winsmith.formats.requirements import split_python, without_local
from winsmith.formats.tags import PYTHONS, best_wheel
from winsmith.pypi.releases import (
    Releases,
    describe_release,
    file_for,
    listed_versions,
    pythons_of,
    windows_wheels,
)
from winsmith.pypi.settings import default_index_at, vendor_indexes
from winsmith.resolve.graph import user_of
from winsmith.resolve.recipes import usable_recipes
from winsmith.resolve.releases import ListedFile, Release
from winsmith.resolve.requirements_file import VENDORS_BUILD
from winsmith.resolve.uv import MISSING_FILE, NoSolutionError
from winsmith.resolve.versions import Resolver

_NAME = r"([a-z0-9][a-z0-9-]*)"
# How uv says that a project has no file that would do. It may name extras, markers and versions.
_LACKS_FILES = re.compile(
    rf"Wheels are (?:available|required) for `{_NAME}`|only found wheels for `{_NAME}`"
    rf"|{_NAME}(?:\[\S*\])?(?:\{{.*?\}})? was not found in the (?:package registry|provided)"
    rf"|there (?:is no version|are no versions) of {_NAME}"
    rf"|{_NAME}(?:\{{.*?\}})?[=<>!~][^ ]* ha(?:s|ve) no (?:usable )?wheels"
)
_DEPENDS = re.compile(rf"depends? on {_NAME}(?:\{{.*?\}})?([=<>!~][^ ]*?)[,.]?\s")
_LINES_OF_REASONING = 6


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
        is_listed = any(without_local(wanted).contains(v, True) for v in listed_versions(project))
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


def explained(
    failure: NoSolutionError | None, resolver: Resolver, *, verbose: bool = False
) -> WinsmithError:
    """Names every project that has nothing for the target, and the way past them."""
    dependencies, is_users = resolver.dependencies, not resolver.additions.for_a_build
    obstacles = find_obstacles(resolver, builds=is_users)
    blockers = blockers_in(obstacles, resolver)
    lines = [
        *_describe_conda(dependencies.conda_blockers),
        *(_describe(b, resolver) for b in blockers),
    ]
    if missing := sorted(dependencies.missing_files & obstacles.lacking.keys()):
        lines.append(
            f"The lines for {', '.join(missing)} name files that this machine lacks. Delete "
            "` @ file:...` from a line to take that project from the index, or pass --exclude."
        )
    if obstacles.conflict:
        lines.append(str(obstacles.conflict) if verbose else _shortened(str(obstacles.conflict)))
    if verbose:
        lines += map(str, dict.fromkeys(obstacles.lacking.values()))
    advice = list(_ways_on(blockers, resolver)) if is_users else []
    if is_users and not dependencies.lock and (edits := _edits_past_conflict(obstacles, resolver)):
        advice.append(f"uv finds an answer if your file has {' and '.join(edits)} instead.")
    target = f"the requirements can't be met on {resolver.platform} with Python {resolver.python}."
    kind = UsageError if dependencies.lock else NoSolutionError
    return kind("\n".join([target, *(lines or [str(failure)]), *advice]))


def _edits_past_conflict(obstacles: Obstacles, resolver: Resolver) -> list[str]:
    """The user's lines that contradict what another project needs, as that project wants them."""
    users, conflict = resolver.dependencies, obstacles.conflict
    edits: dict[str, str] = {}
    while conflict:
        required = {*re.findall(rf"you require {_NAME}", str(conflict))} - edits.keys()
        needs = [need for need in _DEPENDS.findall(f"{conflict}\n") if need[0] in required]
        if not needs:
            return []
        project, bounds = needs[-1]
        edits[project] = project + bounds
        resolver.dependencies = replace(users, overrides=[*users.overrides, *edits.values()])
        try:
            resolver.choose(obstacles.lacking)
            conflict = None
        except NoSolutionError as failure:
            conflict = failure
        finally:
            resolver.dependencies = users
    return [f"`{line}`" for line in edits.values()]


def _shortened(account: str) -> str:
    """The last steps of uv's reasoning name the user's own requirements."""
    lines = [line for line in account.partition("\nhint:")[0].splitlines() if line.strip()]
    if len(lines) <= _LINES_OF_REASONING:
        return account
    note = f"uv says, after {len(lines) - _LINES_OF_REASONING} lines that --verbose shows:"
    return "\n".join([note, *(f"  {line.strip()}" for line in lines[-_LINES_OF_REASONING:])])


def _describe_conda(blockers: Mapping[str, str]) -> Iterator[str]:
    """An export from Linux has dozens, so they share their lines."""
    if absent := [name for name, versions in blockers.items() if not versions]:
        yield f"No channel has these for this platform: {', '.join(absent)}."
    if others := [f"{name} ({versions})" for name, versions in blockers.items() if versions]:
        yield f"The channels have only other versions or builds of these: {', '.join(others)}."


def _describe(blocker: Blocker, resolver: Resolver) -> str:
    platform, python = resolver.platform, split_python(resolver.python)[0]
    title = f"{blocker.project}{blocker.wanted}"
    title += f", which {blocker.user} needs," if blocker.user else ""
    if index := _vendors_index(blocker, resolver):
        return f"{title} is on its vendor's index. Add the line `--extra-index-url {index}`."
    served = f"{platform} and Python {python}" if blocker.wheels else "Windows"
    lack = f"has no wheel for {served}" if blocker.is_listed else "is on no index"
    sentences = [f"{title} {lack}."]
    if blocker.project in resolver.failed_builds:
        sentences.append("Its source can't be built, as shown above.")
    if asked := max(blocker.asked, default=None):
        sentences.append(f"{asked} has wheels for {describe_release(blocker.wheels[asked])}.")
    if usable := _usable(blocker, resolver):
        span = " to ".join(map(str, dict.fromkeys([usable[0], usable[-1]])))
        sentences.append(f"This target has wheels of {span}.")
    for project, each in usable_recipes(platform, None).items():
        if each.recipe.name == blocker.project != project and each.package == blocker.project:
            sentences.append(f"winsmith's recipe for it takes {project}: list that for Windows.")
    return " ".join(sentences)


def _vendors_index(blocker: Blocker, resolver: Resolver) -> str:
    """For a version such as 2.5.1+cu121, unless the project's files name that index already."""
    build = VENDORS_BUILD.search(str(blocker.wanted))
    index = vendor_indexes()["pytorch-cpu"].removesuffix("cpu") + build[1] if build else ""
    return "" if index in resolver.places.named_vendors else index


def _usable(blocker: Blocker, resolver: Resolver) -> list[Version]:
    target = resolver.platform, split_python(resolver.python)[0]
    return sorted(version for version, files in blocker.wheels.items() if file_for(files, *target))


def pythons_for(blocker: Blocker, resolver: Resolver) -> set[str]:
    """The Pythons for which a version that was asked for has a wheel."""
    return {p for files in blocker.asked.values() for p in pythons_of(files, resolver.platform)}


def _ways_on(blockers: list[Blocker], resolver: Resolver) -> Iterator[str]:
    dependencies, python = resolver.dependencies, split_python(resolver.python)[0]
    blockers = [each for each in blockers if not _vendors_index(each, resolver)]
    served = [pythons for each in blockers if (pythons := pythons_for(each, resolver))]
    common = [p for p in PYTHONS if served and all(p in each - {python} for each in served)]
    earlier = [p for p in common if PYTHONS.index(p) < PYTHONS.index(python)]
    options = [f"--python {earlier[-1] if earlier else common[0]}"] if common else []

    hopeless = [b for b in blockers if not pythons_for(b, resolver) and not _usable(b, resolver)]
    if names := [*dependencies.conda_blockers, *(each.project for each in hopeless)]:
        options += [f"--exclude {name}" for name in (*dependencies.excluded, *names)]
    if options:
        without = f" without {'them' if names[1:] else names[0]}" if names else ""
        yield f"To go on{without}, run it again with: {' '.join(options)}"
    if direct := [each for each in hopeless if not each.user and each.is_listed]:
        is_for_x64 = all(each.wheels for each in direct) and resolver.platform.subdir != "win-64"
        marker = 'platform_machine != "ARM64"' if is_for_x64 else 'sys_platform != "win32"'
        projects = ", ".join(each.project for each in direct)
        yield f"In place of --exclude, a line can end in `; {marker}`. That serves for {projects}."

    if (lock := dependencies.lock) and (others := [b for b in blockers if _usable(b, resolver)]):
        pins = ", ".join(f"{each.project}=={_usable(each, resolver)[-1]}" for each in others)
        yield (
            f"{lock} decides the versions. Require {pins} on Windows and run "
            f"`{dependencies.lock_command}`, or do without the lock by passing "
            f"-r {dependencies.lock_source}."
        )
    elif lock:
        yield f"If {lock} is out of date, run `{dependencies.lock_command}`."


def older_releases(
    releases: Mapping[str, Release], resolver: Resolver
) -> tuple[dict[str, Version], list[str]]:
    """Each project's newest version, and a sentence where only a wheel of that was lacking."""
    platform, python = resolver.platform, split_python(resolver.python)[0]
    packages = []
    # This is advice, so it must not stop a resolution that has succeeded.
    with suppress(WinsmithError):
        packages = resolver.newest([name for name, each in releases.items() if not each.origin])
    # A release that requires a newer Python lacks more than a wheel.
    target = platform, resolver.python
    packages = [
        package
        for package in packages
        if "marker" not in package
        or resolver.dependencies.holds(Marker(package["marker"]), *target)
    ]
    newest = {package["name"]: Version(package["version"]) for package in packages}
    lacking = {
        package["name"]: newest[package["name"]]
        for package in packages
        if not best_wheel(
            [ListedFile.of(w).name for w in package.get("wheels", [])], platform, python
        )
    }
    lacking = {name: v for name, v in lacking.items() if resolver.is_allowed(name, v)}
    lacking |= {name: failed.version for name, failed in resolver.failed_builds.items()}
    return newest, [
        f"{name} {version} has no wheel for {platform} and Python {python}"
        f"{', and its build failed' * (name in resolver.failed_builds)}. "
        f"Taking {name} {releases[name].version}."
        for name, version in sorted(lacking.items())
        if name in releases and releases[name].version != version
    ]
