"""The local channel: packages enter it whole, before the index and the evidence name them."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from winsmith import evidence
from winsmith.console import say
from winsmith.errors import WinsmithError
from winsmith.evidence import Evidence
from winsmith.files import atomic_path
from winsmith.platforms import PLATFORMS


def index_channel(folder: Path, *, force: bool = False) -> None:
    import asyncio

    from rattler.index import index_fs

    for subdir in ("noarch", *map(str, PLATFORMS)):
        (folder / subdir).mkdir(parents=True, exist_ok=True)
    try:
        asyncio.run(index_fs(folder.resolve(), write_zst=False, write_shards=False, force=force))
    except Exception as error:  # py-rattler's errors share no narrower base
        raise WinsmithError(f"can't index {folder}: {error}") from error


def add_packages(folder: Path, packages: Mapping[Path, Evidence]) -> None:
    """Add one build's packages, and drop the earlier build that they replace."""
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        known = {record.file: record for record in evidence.load_all(folder)}
        records = list(packages.values())
        rewritten = False
        for path, record in packages.items():
            rewritten |= (folder / record.file).exists()
            with atomic_path(folder / record.file) as temporary:
                shutil.move(path, temporary)
        for stale in _replaced(list(known.values()), records):
            say(f"Replacing {stale.file}")
            (folder / stale.file).unlink()
            evidence.evidence_path(folder, stale.file).unlink()
        index_channel(folder, force=rewritten)
        for record in records:
            earlier = known.get(record.file)
            same = earlier and (earlier.sha256, earlier.builder) == (record.sha256, record.builder)
            if not same:
                evidence.save(folder, record)


def _replaced(known: list[Evidence], new: list[Evidence]) -> list[Evidence]:
    """Builds of the same target and version. Solvers couldn't tell that they are the older ones."""
    releases = {record.release for record in new}
    builds = {
        record.build
        for record in known
        if record.target == new[0].target
        and record.build != new[0].build
        and record.release in releases
    }
    return [record for record in known if record.build in builds]
