"""Builds a recipe's wheels from source."""

from argparse import Namespace
from pathlib import Path

from winsmith.errors import UsageError
from winsmith.platforms import Platform


def build_from_source(
    recipe_dir: Path, platform: Platform, python: str, variant: str, args: Namespace, output: Path
) -> list[Path]:
    """The wheels that were built, which are kept under `output`/wheels."""
    raise UsageError(f"{recipe_dir.name} has no source build.")
