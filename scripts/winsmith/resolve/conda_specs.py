"""Fits the conda packages of a project's file to a target, which may not be where it was made."""

import re
from collections.abc import Mapping
from dataclasses import replace

import rattler
from rattler import RepoDataRecord
from rattler.exceptions import InvalidMatchSpecError

from winsmith.base.console import counted, say
from winsmith.base.errors import UsageError
from winsmith.base.platforms import Platform
from winsmith.conda import prefix
from winsmith.formats.specs import spec_name
from winsmith.resolve.dependencies import Dependencies

# A build string of only a Python, a hash and a number. Unlike `mkl` or `cuda118`, it is no choice.
_PLAIN_BUILD = re.compile(r" (?:(?:py|cp|pl|np)\d*|h[0-9a-f]{7}|cpython|\d|_)+$")


def fitted(
    dependencies: Dependencies, channels: Mapping[str, str], platform: Platform
) -> Dependencies:
    """A copy with the specs that the channels can meet. The others become its `conda_blockers`."""
    listed = [*dependencies.conda_specs, *dependencies.targets.get(str(platform), [])]
    listed = [spec for spec in listed if spec_name(spec) not in dependencies.excluded]
    own = replace(dependencies, conda_specs=[], conda_blockers={})
    names = sorted(set(map(spec_name, listed)))
    by_name: dict[str, list[RepoDataRecord]] = {name: [] for name in names}
    for record in prefix.search(names, list(channels.values()), platform) if names else []:
        by_name[record.name.normalized].append(record)

    rebuilt = []
    for spec in listed:
        name, plain = spec_name(spec), _PLAIN_BUILD.sub("", spec) if " ==" in spec else spec
        if _is_met(spec, by_name[name]) or name.startswith("__"):
            own.conda_specs.append(spec)
        elif _is_met(plain, by_name[name]) or name == "python":
            own.conda_specs.append(plain)
            rebuilt += [name] * (plain != spec)
        else:
            own.conda_blockers[name] = _versions_of(by_name[name])
    if rebuilt:
        say(
            f"The channels lack the listed build of {counted(len(rebuilt), 'conda package')} for "
            f"{platform}. Taking other builds of the same versions."
        )
    return own


def _is_met(spec: str, records: list[RepoDataRecord]) -> bool:
    try:
        return any(map(rattler.MatchSpec(spec.rpartition("::")[2]).matches, records))
    except InvalidMatchSpecError as error:
        raise UsageError(f"{spec!r} is not a valid conda requirement: {error}") from error


def _versions_of(records: list[RepoDataRecord]) -> str:
    versions = sorted(record.version for record in records)
    return " to ".join(dict.fromkeys(map(str, (*versions[:1], *versions[-1:]))))
