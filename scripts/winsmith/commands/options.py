"""Options that several commands share."""

from argparse import ArgumentParser
from pathlib import Path

from winsmith.platforms import parse_platform


def add_output(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("output"),
        metavar="DIR",
        help="the local channel (default: output)",
    )


def add_platform(
    parser: ArgumentParser, default: str = "this machine's on Windows, else win-64"
) -> None:
    """The value is None when the option is absent."""
    parser.add_argument(
        "--platform",
        type=parse_platform,
        metavar="win-64|win-arm64",
        help=f"the target (default: {default})",
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")
