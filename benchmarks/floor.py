"""The least that any packager must do: unzip the wheel, then tar and compress it (zstd 9)."""

import sys
import tarfile
import zipfile
from pathlib import Path

import zstandard

wheel, folder = sys.argv[1], Path(sys.argv[2])
zipfile.ZipFile(wheel).extractall(folder / "files")
with (
    zstandard.open(folder / "floor.conda", "wb", zstandard.ZstdCompressor(9)) as stream,
    tarfile.open(fileobj=stream, mode="w|") as tar,
):
    tar.add(folder / "files", "")
