"""Whether users could install each new package from the destination and its base channels."""

import asyncio
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from pathlib import Path

import rattler
from rattler.exceptions import InvalidMatchSpecError

from winsmith import prefix
from winsmith.errors import WinsmithError
from winsmith.paths import cache_dir
from winsmith.platforms import PLATFORMS, Platform
from winsmith.publish.layout import repodata_key
from winsmith.publish.package import Package, Record
from winsmith.publish.plan import INPUT_HASH, Plan
from winsmith.publish.repodata import Repodata
from winsmith.redact import redact

# The question is whether some Windows machine could install it, so hardware is taken as given.
_MACHINE = ("__win", "__cuda", "__archspec")
_ANY_DRIVER = {"__cuda": "999"}


def check_dependencies(plan: Plan, base_channels: Sequence[str], built: Collection[str]) -> None:
    """Adds refusals and warnings to the plan. `built` names the local channel's packages."""
    new = [entry.package for entry in plan.entries if not entry.listed]
    if not new:
        return
    indexes = {
        subdir: index.with_records({p.path.name: p.record for p in new if p.subdir == subdir})
        for subdir, index in plan.indexes.items()
    }
    ours = {*built, *(r["name"] for index in indexes.values() for r in index.records.values())}

    def is_ours(spec: str) -> bool:
        return spec_name(spec) in ours or bool(INPUT_HASH.search(spec))

    unchecked: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        alone = _write_channel(Path(scratch, "alone"), indexes, is_ours)
        whole = _write_channel(Path(scratch, "whole"), indexes, lambda spec: True)
        base = _Base(base_channels)
        for package in new:
            platform = next((p for p in PLATFORMS if p.subdir == package.subdir), PLATFORMS[0])
            try:
                needed = _solve(_exactly(package), [alone], platform)
            except WinsmithError as error:
                plan.refusals[package.file] = (
                    "needs a package that is neither in the destination nor going with it: "
                    + _indented(error)
                )
                continue
            outside = {
                spec
                for record in needed
                for spec in indexes[record.subdir].records[record.file_name].get("depends", [])
                if not is_ours(spec) and spec_name(spec) not in _MACHINE
            }
            if not outside:
                continue
            try:
                _solve(_exactly(package), [whole, *base_channels], platform)
            except prefix.UnsolvableError as error:
                if fault := base.fault(platform, outside):
                    unchecked.setdefault(fault, []).append(package.file)
                else:
                    plan.refusals[package.file] = (
                        f"can't be installed from the destination and {base}. Publish what it "
                        f"needs, or pass --base-channel: {_indented(error)}"
                    )
            except WinsmithError as error:
                unchecked.setdefault(str(error), []).append(package.file)
    plan.warnings += [
        f"dependencies on {base} were not checked for {', '.join(files)}: {fault}"
        for fault, files in unchecked.items()
    ]


def spec_name(spec: str) -> str:
    try:
        name = rattler.MatchSpec(spec).name.as_package_name()
    except InvalidMatchSpecError:
        return spec
    return name.normalized if name else spec


class _Base:
    """Tells base channels that are incomplete from a package that asks for the impossible."""

    def __init__(self, channels: Sequence[str]) -> None:
        self.channels = channels
        self._is_broken = cache(self._offers_but_cannot_install)

    def __str__(self) -> str:
        return redact(", ".join(self.channels))

    def fault(self, platform: Platform, specs: Collection[str]) -> str | None:
        # Without a working Python, a base channel has not been ported to the platform yet.
        for spec in ("python", *sorted(specs)):
            if self._is_broken(spec, platform):
                return f"`{spec}` is offered for {platform}, but can't be installed even by itself."
        return None

    def _offers_but_cannot_install(self, spec: str, platform: Platform) -> bool:
        try:
            _solve(spec, self.channels, platform)
        except prefix.UnsolvableError:
            gateway = rattler.Gateway(cache_dir("repodata"), client=prefix.client())
            channels = [prefix.channel(name) for name in self.channels]
            subdirs = [rattler.Subdir(platform.subdir), rattler.Subdir("noarch")]
            return any(asyncio.run(gateway.query(channels, subdirs, [spec], recursive=False)))
        except WinsmithError:
            pass  # The requirement is malformed, which is no fault of theirs.
        return False


def _solve(
    spec: str, channels: Sequence[str | Path], platform: Platform
) -> list[rattler.RepoDataRecord]:
    return prefix.solve([spec], channels, platform, _ANY_DRIVER)


def _exactly(package: Package) -> str:
    return "{name} =={version} {build}".format_map(package.record)


def _write_channel(
    folder: Path, indexes: Mapping[str, Repodata], keep: Callable[[str], bool]
) -> Path:
    """The index as it will be, with only the requirements that `keep` accepts."""

    def trimmed(record: Record) -> Record:
        return record | {
            key: [s for s in record.get(key, []) if spec_name(s) not in _MACHINE and keep(s)]
            for key in ("depends", "constrains")
        }

    for subdir, index in indexes.items():
        sections = {
            section: {name: trimmed(record) for name, record in index.document[section].items()}
            for section in ("packages", "packages.conda")
        }
        path = folder / repodata_key(subdir)
        path.parent.mkdir(parents=True)
        path.write_bytes(Repodata(subdir, {"info": {"subdir": subdir}} | sections).to_bytes())
    return folder


def _indented(error: Exception) -> str:
    return str(error).strip().replace("\n", "\n    ")
