"""A project's Windows wheels on an index, by version, and which of them pip would take."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from packaging.requirements import Requirement
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from winsmith.base.errors import UsageError
from winsmith.base.platforms import PLATFORMS, Platform
from winsmith.formats.requirements import allows, without_local
from winsmith.formats.tags import (
    best_wheel,
    describe_served,
    pythons_served,
    sample_python,
    windows_tags,
)
from winsmith.formats.wheel import Wheel, identify
from winsmith.pypi.download import fetch_url
from winsmith.pypi.index import IndexFile, list_files

Files = Mapping[str, IndexFile]  # by name


Releases = dict[Version, dict[str, IndexFile]]  # by public version


_VERSIONS_SHOWN = 6


class NoWheelError(UsageError):
    """The index was read, and has no such wheel."""


def windows_wheels(project: str, index: str) -> Releases:
    """Also those for a Python that winsmith doesn't serve, so that an error can name them."""
    releases: Releases = {}
    for file in list_files(project, index):
        # Most files are for other systems, and parsing their names would take most of the time.
        if ("win" in file.filename or "any" in file.filename) and windows_tags(file.filename):
            name, version = identify(file.filename)
            if name == project:
                releases.setdefault(Version(version.public), {})[file.filename] = file
    return releases


def listed_versions(project: str) -> set[Version]:
    """Of every file, whatever its system."""
    found = set()
    for name in (file.filename for file in list_files(project)):
        with suppress(ValueError):
            parse = parse_wheel_filename if name.endswith(".whl") else parse_sdist_filename
            found.add(parse(name)[1])
    return found


def file_for(files: Files, platform: Platform, python: str) -> IndexFile | None:
    """The wheel that pip would take."""
    allowed = [name for name, file in files.items() if allows(file.requires_python, python)]
    name = best_wheel(allowed, platform, python)
    return files[name] if name else None


def pythons_of(files: Files, platform: Platform) -> list[str]:
    return [p for p in pythons_served(files, platform) if file_for(files, platform, p)]


def files_meeting(wanted: Requirement, files: Files) -> dict[str, IndexFile]:
    """Those of one release whose local version, such as +acme1, the requirement allows."""
    bounds = [bound for bound in wanted.specifier if "+" in bound.version]
    return {
        name: file
        for name, file in files.items()
        if all(bound.contains(identify(name)[1], prereleases=True) for bound in bounds)
    }


def version_to_pin(wanted: Requirement, version: Version) -> str:
    """A pin without a local part stands for all of them, so one that was asked for stays."""
    exact = [bound.version for bound in wanted.specifier if bound.operator.startswith("==")]
    local = next((Version(text).local for text in exact if "+" in text), None)
    return f"{version}+{local}" if local else str(version)


def newest(
    releases: Releases,
    wanted: Requirement,
    platforms: Iterable[Platform] = PLATFORMS,
    python: str | None = None,
) -> Version | None:
    """With a wheel for one of the platforms.

    As pip chooses: yanked files are left out, and pre-releases unless there is nothing else.
    """
    exact = any(s.operator[:2] == "==" and "*" not in s.version for s in wanted.specifier)
    bounds = without_local(wanted.specifier)
    allowed = bounds.filter(releases, prereleases=True)
    for version in sorted(
        allowed, key=lambda v: (bool(bounds.prereleases) or not v.is_prerelease, v), reverse=True
    ):
        files = files_meeting(wanted, releases[version])
        files = {name: file for name, file in files.items() if exact or not file.yanked}
        if any(file_for(files, p, python) if python else pythons_of(files, p) for p in platforms):
            return version
    return None


def describe_release(files: Files) -> str:
    return describe_served({p: pythons_of(files, p) for p in PLATFORMS}, files)


def describe_releases(releases: Releases) -> str:
    exact: Releases = {}
    for files in releases.values():
        for name, file in files.items():
            exact.setdefault(identify(name)[1], {})[name] = file
    lines = [f"  {v}: {describe_release(exact[v])}" for v in sorted(exact)[-_VERSIONS_SHOWN:]]
    return "It has:\n" + "\n".join(lines) if lines else "It has none for Windows."


def download(file: IndexFile) -> tuple[Wheel, str]:
    """The wheel and its hash."""
    path, sha256 = fetch_url(file.url, file.filename, file.sha256 and file.sha256.lower())
    return Wheel(path), sha256


def sample_file(files: Files, platform: Platform, python: str | None = None) -> IndexFile | None:
    return file_for(files, platform, python or sample_python(pythons_of(files, platform), platform))
