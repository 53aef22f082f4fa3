"""The command line. Only the chosen command is imported, which keeps start-up short."""

import argparse
import errno
import importlib
import io
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NoReturn

from winsmith.base.cache import shared_claim
from winsmith.base.errors import WinsmithError
from winsmith.base.paths import cache_root
from winsmith.base.redact import redact

COMMANDS = {
    "sync": "lock and install a project's dependencies for Windows, and show that they load",
    "build": "make conda packages from a recipe",
    "check": "tell whether Windows packages will load, and if not, why",
    "verify": "install, check and run what was built",
    "status": "show the evidence for what was built",
    "publish": "send the local channel to a shared one",
    "channel": "list, yank, restore, prune or remove a channel's packages",
    "diff": "compare two packages or two locks",
    "env": "create, list, lock and install environments",
    "run": "run a command in a Windows environment",
    "doctor": "find what would stop a source build",
    "develop": "install a checkout in editable mode, or open a shell for it",
    "pin": "rewrite a recipe's pins from its index",
    "add": "write a recipe for a Windows wheel",
    "export": "write libtorch-win.zip, or a recipe for other builders",
    "cache": "show the size of the cache, or free space in it",
}
INTERRUPTED = 130
_OPEN_FILES = 8192  # as many as Windows allows


class _StoreOnce(argparse.Action):
    """argparse would keep the last of a repeated option, and drop the others in silence."""

    given = False

    def __call__(
        self, parser: Any, namespace: argparse.Namespace, values: Any, option: str | None = None
    ) -> None:
        if option and self.given and getattr(namespace, self.dest) != values:
            parser.error(f"{option} is given twice, and takes one value here.")
        self.given = True
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name in (None, "store"):
            self.register("action", name, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        # The message may repeat an address that was given to a mistyped option.
        super().error(redact(message))


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        # A pipe on Windows has a legacy code page, which can't hold every path.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    _allow_many_open_files()
    try:
        return _dispatch(list(sys.argv[1:] if argv is None else argv))
    except WinsmithError as error:
        print(f"error: {redact(str(error))}", file=sys.stderr)
        return error.exit_code
    except BrokenPipeError:
        return 1
    except OSError as error:
        print(redact(f"error: {_explained(error)}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED


def _allow_many_open_files() -> None:
    """An install has each of its wheels open, and macOS starts a program with room for 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        if soft != resource.RLIM_INFINITY and soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _explained(error: OSError) -> str:
    files = " -> ".join(str(name) for name in (error.filename, error.filename2) if name)
    text = f"{error.strerror or error}: {files}." if files else f"{error.strerror or error}."
    if error.errno != errno.ENOSPC:
        return text
    # A failed write doesn't say which file it was for, and the cache may be on another drive.
    return (
        f"{text} Free some space and run it again. "
        f"`winsmith cache` shows what winsmith keeps in {cache_root()}."
    )


def _dispatch(argv: list[str]) -> int:
    parser = _Parser(
        prog="winsmith",
        description="Build, check and publish Windows conda packages.",
        epilog="Exit codes: 0 done, 1 a fault or a failed build, 2 bad usage or unreadable input, "
        "130 interrupted.",
    )
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if argv[:1] == [name]:
            command = importlib.import_module(f"winsmith.commands.{name}")
            command.add_arguments(subparser)
            argv[1:] = getattr(command, "complete_arguments", list)(argv[1:])
            subparser.set_defaults(run_command=command.run)
    args = parser.parse_args(argv)
    # `cache prune` waits until no other command holds this claim. `doctor` writes nothing at all.
    with nullcontext() if argv[0] in ("cache", "doctor") else shared_claim():
        exit_code: int = args.run_command(args)
    return exit_code
