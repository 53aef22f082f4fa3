"""The options of `winsmith build` that only a source build reads."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ArgumentGroup
from dataclasses import dataclass, fields
from pathlib import Path

BUILD_TYPES = ("Release", "RelWithDebInfo", "Debug")
BLAS_LIBRARIES = ("mkl", "apl", "openblas")
CUDA_PROVIDERS = ("winsmith", "nvidia", "anaconda", "system")
_ARCHITECTURE = re.compile(r"\d+\.\d[af]?(\+PTX)?")


@dataclass(frozen=True)
class Options:
    source: Path | None = None
    build_dir: Path | None = None
    build_type: str = "Release"
    blas: str | None = None
    cuda_provider: str | None = None
    cuda_arch: str | None = None
    define: tuple[tuple[str, str], ...] = ()
    sccache: bool = False
    clean: bool = False
    skip_doctor: bool = False

    @property
    def configuration(self) -> str:
        """Differs whenever what CMake has cached is out of date."""
        cuda = (self.cuda_provider, self.cuda_arch)
        return repr((self.build_type, self.blas, *cuda, self.define, self.sccache))

    @classmethod
    def from_arguments(cls, args: Namespace) -> "Options":
        given = {field.name: getattr(args, field.name, None) for field in fields(cls)}
        given["define"] = tuple(given["define"] or ())
        return cls(**{name: value for name, value in given.items() if value})


def given_flags(args: Namespace) -> list[str]:
    """The flags of this module that were used, which the wheel route would ignore."""
    names = [field.name for field in fields(Options) if getattr(args, field.name, None)]
    return [f"--{name.replace('_', '-')}" for name in names]


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("building from source")
    add_machine_arguments(group)
    group.add_argument(
        "--build-type", type=_build_type, metavar="|".join(BUILD_TYPES), help="(default: Release)"
    )
    group.add_argument(
        "--cuda-arch", type=_architectures, metavar="LIST", help="such as 8.6,12.0+PTX"
    )
    group.add_argument(
        "--define",
        type=_definition,
        action="append",
        metavar="NAME=VALUE",
        help="one more CMake definition; may be repeated",
    )
    group.add_argument("--clean", action="store_true", help="start again instead of resuming")
    group.add_argument("--skip-doctor", action="store_true", help="build whatever doctor finds")


def add_machine_arguments(parser: ArgumentParser | _ArgumentGroup) -> None:
    """The options that change what a build needs of the machine, which doctor takes too."""
    parser.add_argument(
        "--source", type=Path, metavar="PATH", help="a checkout or an archive, in place of the pin"
    )
    parser.add_argument("--sccache", action="store_true", help="compile through sccache")
    parser.add_argument(
        "--build-dir", type=Path, metavar="DIR", help="where to compile; keep its path short"
    )
    parser.add_argument(
        "--blas",
        type=str.lower,
        choices=BLAS_LIBRARIES,
        help="(default: mkl on win-64, apl on win-arm64)",
    )
    parser.add_argument(
        "--cuda-provider",
        type=str.lower,
        choices=CUDA_PROVIDERS,
        help="whose CUDA toolkit to compile with (default: winsmith, our own packages)",
    )


def _build_type(text: str) -> str:
    for name in BUILD_TYPES:
        if name.lower() == text.lower():
            return name
    raise ArgumentTypeError(f"{text!r} is not one of {', '.join(BUILD_TYPES)}")


def _architectures(text: str) -> str:
    # A semicolon ends a command in PowerShell and in pixi's shell, so commas serve too.
    names = re.sub(r"(?i)\+ptx", "+PTX", text).replace(",", " ").replace(";", " ").split()
    if not names or not all(map(_ARCHITECTURE.fullmatch, names)):
        raise ArgumentTypeError(f"{text!r} is not a list of architectures such as 8.6,12.0+PTX")
    return ";".join(names)


def _definition(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value
