"""The options that only a source build reads."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ArgumentGroup
from dataclasses import fields
from pathlib import Path
from typing import Any

from winsmith.recipe.model import VARIANTS
from winsmith.source.compile_options import (
    BLAS_LIBRARIES,
    BUILD_TYPES,
    CUDA_PROVIDERS,
    CompileOptions,
)

_ARCHITECTURE = re.compile(r"\d+\.\d[af]?(\+PTX)?")


def from_arguments(args: Namespace) -> CompileOptions:
    values = {field.name: getattr(args, field.name, None) for field in fields(CompileOptions)}
    values["define"] = tuple(values["define"] or ())
    given: dict[str, Any] = {name: value for name, value in values.items() if value}
    return CompileOptions(**given, flags=tuple(f"--{name.replace('_', '-')}" for name in given))


def add_variant(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--variant",
        type=str.lower,
        choices=VARIANTS,
        help="the device to compile for (default: the recipe's first variant)",
    )


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("building from source")
    add_machine_arguments(group)
    group.add_argument(
        "--build-type",
        type=_build_type,
        metavar="|".join(BUILD_TYPES),
        help="CMake's build type (default: Release)",
    )
    group.add_argument(
        "--cuda-arch",
        type=_architectures,
        metavar="LIST",
        help="the GPU architectures to compile for, such as 8.6,12.0+PTX",
    )
    group.add_argument(
        "--define",
        type=_definition,
        action="append",
        metavar="NAME=VALUE",
        help="set a CMake variable, overriding the recipe's value; may be repeated",
    )
    group.add_argument(
        "--clean", action="store_true", help="delete the earlier attempt instead of resuming it"
    )
    group.add_argument(
        "--skip-doctor",
        action="store_true",
        help="start the build even if `doctor` reports a problem",
    )


def add_machine_arguments(parser: ArgumentParser | _ArgumentGroup) -> None:
    """The options that change what a build needs of the machine, which doctor takes too."""
    parser.add_argument(
        "--source",
        type=Path,
        metavar="PATH",
        help="compile this checkout or archive instead of the pinned source",
    )
    parser.add_argument(
        "--sccache",
        action="store_true",
        help="reuse compiled objects through the sccache compiler cache",
    )
    parser.add_argument(
        "--build-dir",
        type=Path,
        metavar="DIR",
        help="where to compile; keep its path short (default: a folder in the cache)",
    )
    parser.add_argument(
        "--blas",
        type=str.lower,
        choices=BLAS_LIBRARIES,
        help="the linear algebra library to link (default: mkl on win-64, apl on win-arm64)",
    )
    parser.add_argument(
        "--cuda-provider",
        type=str.lower,
        choices=CUDA_PROVIDERS,
        help="whose CUDA toolkit to compile with (default: winsmith)",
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
