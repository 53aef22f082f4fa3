"""Tells where uv took an older release only because the newest has no wheel for the target."""

from collections.abc import Mapping
from contextlib import suppress

from packaging.markers import Marker
from packaging.version import Version

from winsmith.base.errors import WinsmithError
from winsmith.formats.requirements import split_python
from winsmith.formats.tags import best_wheel
from winsmith.resolve.releases import ListedFile, Release
from winsmith.resolve.versions import Resolver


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
