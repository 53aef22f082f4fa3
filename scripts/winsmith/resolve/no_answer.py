"""What to tell the user when uv finds no answer: every blocker, and the way past them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from packaging.version import Version

from winsmith.base.errors import UsageError, WinsmithError
from winsmith.formats.requirements import split_python, without_local
from winsmith.formats.tags import PYTHONS
from winsmith.pypi.releases import describe_release, file_for
from winsmith.pypi.settings import vendor_indexes
from winsmith.resolve.blockers import (
    NAME,
    Blocker,
    Obstacles,
    blockers_in,
    find_obstacles,
    pythons_for,
)
from winsmith.resolve.recipes import usable_recipes
from winsmith.resolve.requirements_file import VENDORS_BUILD
from winsmith.resolve.uv import NoSolutionError
from winsmith.resolve.versions import Resolver

_DEPENDS = re.compile(rf"depends? on {NAME}(?:\{{.*?\}})?([=<>!~][^ ]*?)[,.]?\s")
_LINES_OF_REASONING = 6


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
        advice.append(f"In place of what your file has, try {' and '.join(edits)}.")
    target = f"the requirements can't be met on {resolver.platform} with Python {resolver.python}."
    kind = UsageError if dependencies.lock else NoSolutionError
    return kind("\n".join([target, *(lines or [str(failure)]), *advice]))


def _edits_past_conflict(obstacles: Obstacles, resolver: Resolver) -> list[str]:
    """The user's lines that contradict what another project needs, as that project wants them."""
    users, conflict = resolver.dependencies, obstacles.conflict
    edits: dict[str, str] = {}
    while conflict:
        required = {*re.findall(rf"you require {NAME}", str(conflict))} - edits.keys()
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


def _nearest(blocker: Blocker, resolver: Resolver) -> Version:
    """The first usable release after the one that was asked for, or else the last."""
    usable = _usable(blocker, resolver)
    usable = [version for version in usable if not version.is_prerelease] or usable
    bounds = (each for each in without_local(blocker.wanted) if each.operator != "===")
    asked = [Version(each.version.removesuffix(".*")) for each in bounds]
    return next((version for version in usable if asked and version > max(asked)), usable[-1])


def _ways_on(blockers: list[Blocker], resolver: Resolver) -> Iterator[str]:
    dependencies, python = resolver.dependencies, split_python(resolver.python)[0]
    blockers = [each for each in blockers if not _vendors_index(each, resolver)]
    served = [pythons for each in blockers if (pythons := pythons_for(each, resolver))]
    common = [p for p in PYTHONS if served and all(p in each - {python} for each in served)]
    earlier = [p for p in common if PYTHONS.index(p) < PYTHONS.index(python)]
    options = [f"--python {earlier[-1] if earlier else common[0]}"] if common else []

    left = [each for each in blockers if not (common and pythons_for(each, resolver))]
    hopeless = [each for each in left if not _usable(each, resolver)]
    # The user can move these to another version. Under a lock, its own tool must.
    movable = [b for b in left if b not in hopeless and not b.user and not dependencies.lock]
    if names := [*dependencies.conda_blockers, *(each.project for each in hopeless + movable)]:
        options += [f"--exclude {name}" for name in (*dependencies.excluded, *names)]
    if options:
        without = f" without {'them' if names[1:] else names[0]}" if names else ""
        yield f"To go on{without}, run it again with: {' '.join(options)}"
    if movable:
        lines = ", ".join(f"`{each.project}=={_nearest(each, resolver)}`" for each in movable)
        yield f"In place of --exclude, your file can take a version that has a wheel: {lines}."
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
