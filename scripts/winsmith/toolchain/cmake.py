"""Configures and builds a CMake project for a target, with the compiler that this machine has."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from winsmith.base.files import digest_of, write_text
from winsmith.base.platforms import Platform
from winsmith.base.process import run_logged
from winsmith.conda.prefix import UnsolvableError
from winsmith.conda.tools import tool
from winsmith.toolchain import msvc, runtime, zig
from winsmith.toolchain.msvc import ToolchainUnavailableError

__all__ = ["CMake", "ToolchainUnavailableError", "build_project", "cmake_for"]

# CMake's version is exact, because files that it writes end up in packages.
CMAKE = ["cmake ==4.4.4", "ninja 1.13.*"]
# Removed before cross-compiling: they describe the native compiler, often a conda environment's.
_HOST_VARIABLES = (
    *("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CPATH", "C_INCLUDE_PATH"),
    *("CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "CMAKE_ARGS", "CMAKE_PREFIX_PATH", "SDKROOT"),
)


@dataclass(frozen=True)
class CMake:
    """CMake, and the environment in which it finds Ninja and the target's compiler."""

    program: Path
    env: Mapping[str, str]

    def configure(self, source: Path, build: Path, defines: Mapping[str, str], log: Path) -> None:
        settings = {"CMAKE_BUILD_TYPE": "Release", **defines}
        options = [f"-D{name}={value}" for name, value in settings.items()]
        self.run("-G", "Ninja", "-S", source, "-B", build, *options, log=log)

    def run(self, *arguments: str | Path, log: Path) -> None:
        run_logged([self.program, *arguments], log, env=self.env)


def build_project(
    source: Path,
    build: Path,
    platform: Platform,
    *,
    defines: Mapping[str, str] = {},
    install_to: Path | None = None,
    log: Path,
) -> None:
    """Write the paths in `defines` with forward slashes. The build type defaults to Release."""
    cmake = cmake_for(platform)
    cmake.configure(source, build, defines, log)
    cmake.run("--build", build, log=log)
    if install_to:
        cmake.run("--install", build, "--prefix", install_to, log=log)


def cmake_for(platform: Platform) -> CMake:
    """CMake and Ninja from conda-forge, with MSVC where it is installed, or else our compiler."""
    try:
        program, ninja = tool("cmake", CMAKE), tool("ninja", CMAKE)
    except UnsolvableError as error:
        lack = f"the base channel lacks {' or '.join(CMAKE)} for this machine"
        raise ToolchainUnavailableError(f"{lack}.\n{error}") from error
    if studio := visual_studio(platform):
        env = msvc.compiler_environment(studio, platform, os.environ)
    else:
        env = {name: value for name, value in os.environ.items() if name not in _HOST_VARIABLES}
        env["CMAKE_TOOLCHAIN_FILE"] = str(toolchain_file(platform))
    env["PATH"] = os.pathsep.join([str(ninja.parent), env.get("PATH", "")])
    return CMake(program, env)


def visual_studio(platform: Platform) -> msvc.VisualStudio | None:
    with suppress(msvc.VisualStudioMissingError):
        return msvc.find_visual_studio(platform) if sys.platform == "win32" else None
    return None


def toolchain_file(platform: Platform) -> Path:
    """Gives CMake our compiler."""
    driver = f"{Path(sys.executable).as_posix()};-P;-m;winsmith.toolchain.driver;{platform}"
    program = zig.program().as_posix()
    settings = {
        "CMAKE_SYSTEM_NAME": "Windows",
        "CMAKE_SYSTEM_PROCESSOR": platform.machine,
        "CMAKE_C_COMPILER": f"{driver};clang",
        "CMAKE_CXX_COMPILER": f"{driver};clang++",
        "CMAKE_RC_COMPILER": program,
        # For rules.cmake.
        "WINSMITH_C": _quoted([program, *zig.clang(platform, cxx=False)]),
        "WINSMITH_CXX": _quoted([program, *zig.clang(platform, cxx=True)]),
        "WINSMITH_RC": _quoted([*driver.split(";"), "windres"]),
        "CMAKE_AR": program,
        "CMAKE_USER_MAKE_RULES_OVERRIDE": (zig.FILES / "rules.cmake").as_posix(),
    }
    text = "".join(f"set({name} [==[{value}]==])\n" for name, value in settings.items())
    # CMake configures again when this file's date changes, so it is named for its content.
    file = runtime.c_folder(platform) / f"{digest_of(text)[:8]}.cmake"
    if not file.exists():
        write_text(file, text)
    return file


def _quoted(words: list[str]) -> str:
    return " ".join(f'"{word}"' for word in words)
