"""Wheels, conda packages and environments around given files, for tests of `check`.

`files` maps each path to bytes, text, or the Path of a file to copy.
"""

import bz2
import io
import json
import tarfile
import zipfile
from pathlib import Path

import zstandard


def as_bytes(content):
    if isinstance(content, Path):
        return content.read_bytes()
    return content.encode() if isinstance(content, str) else content


def zip_file(path, files, method=zipfile.ZIP_DEFLATED):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), as_bytes(content), method)
    return path


def tar_bytes(files):
    """A TarInfo among the contents is added as it is, with no data."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            if isinstance(content, tarfile.TarInfo):
                content.name = name
                archive.addfile(content)
            else:
                entry, data = tarfile.TarInfo(name), as_bytes(content)
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def wheel(folder, files, name="demo", version="1.0", tag="cp312-cp312-win_amd64", requires=()):
    info = f"{name}-{version}.dist-info"
    headers = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    files = {f"{info}/METADATA": "\n".join(headers), f"{info}/WHEEL": f"Tag: {tag}\n", **files}
    files.setdefault(f"{info}/RECORD", "".join(f"{path},,\n" for path in files))
    return zip_file(folder / f"{name}-{version}-{tag}.whl", files)


def conda_info(name, build="h0_0", subdir="win-64", depends=(), declared=None, **index):
    """`declared` is the package's block of declarations, and marks it as built by winsmith."""
    index |= {"name": name, "version": "1.0", "build": build, "subdir": subdir}
    about = {} if declared is None else {"extra": {"winsmith": {"check": {name: declared}}}}
    return {**index, "depends": list(depends)}, about


def conda(folder, files, name="demo", suffix=".conda", **metadata):
    index, about = conda_info(name, **metadata)
    info = {"info/index.json": json.dumps(index), "info/about.json": json.dumps(about)}
    info |= {path: content for path, content in files.items() if path.startswith("info/")}
    payload = {path: content for path, content in files.items() if path not in info}
    stem = f"{name}-1.0-{index['build']}"
    path = folder / f"{stem}{suffix}"
    if suffix == ".tar.bz2":
        path.write_bytes(bz2.compress(tar_bytes(info | payload), 1))
        return path
    parts = {
        "metadata.json": '{"conda_pkg_format_version": 2}',
        f"pkg-{stem}.tar.zst": zstandard.compress(tar_bytes(payload)),
        f"info-{stem}.tar.zst": zstandard.compress(tar_bytes(info)),
    }
    return zip_file(path, parts, zipfile.ZIP_STORED)


def write_tree(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(as_bytes(content))
    return root


def install(prefix, files, name="demo", **metadata):
    """Add a package to an environment as rattler does, with about.json left in a cache."""
    index, about = conda_info(name, **metadata)
    cached = write_tree(prefix.parent / "pkgs" / name, {"info/about.json": json.dumps(about)})
    record = {**index, "files": list(files), "extracted_package_dir": str(cached)}
    return write_tree(prefix, {**files, f"conda-meta/{name}-1.0-0.json": json.dumps(record)})
