"""Triton for Intel GPUs. docs/source.md says where each option came from."""

import shlex
from pathlib import Path

from winsmith.source.kit import Build, Needs, Request, UsageError

# With none of these, upstream builds its own release type, which keeps assertions.
BUILD_TYPES = {"Debug": "DEBUG", "RelWithDebInfo": "REL_WITH_DEB_INFO"}
OFFLINE_INPUTS = ("LLVM_SYSPATH", "JSON_SYSPATH")


def needs(request: Request) -> Needs:
    return Needs(
        disk_gb=30,
        memory_gb=16,
        toolchains=("base", "xpu"),
        xpu=True,
        deep_paths=True,
        symlinks=True,
    )


def build(build: Build) -> list[Path]:
    if not (build.source / "setup.py").is_file():
        raise UsageError(f"{build.source} is a Triton too old to build from its root.")
    offline = build.env.get("TRITON_OFFLINE_BUILD", "").upper() in ("1", "ON", "YES", "TRUE", "Y")
    if offline and (missing := [name for name in OFFLINE_INPUTS if not build.env.get(name)]):
        raise UsageError(f"TRITON_OFFLINE_BUILD is set, so set {' and '.join(missing)} too.")
    build.set(TRITON_WHEEL_NAME="triton-xpu")
    if variable := BUILD_TYPES.get(build.options.build_type):
        build.set(**{variable: "1"})
    defines = shlex.join(f"-D{name}={value}" for name, value in build.options.define)
    build.add_flags(CL="/D_CRT_SECURE_NO_WARNINGS", TRITON_APPEND_CMAKE_ARGS=defines)
    return [build.wheel(build.source)]
