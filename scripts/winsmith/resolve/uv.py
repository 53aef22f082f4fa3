"""Runs uv on the user's own files, in the user's folder, with the user's settings."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from packaging.specifiers import SpecifierSet
from uv import find_uv_bin

from winsmith.base import network
from winsmith.base.addresses import has_secret_beyond_login, with_credentials
from winsmith.base.cache import work_folder
from winsmith.base.errors import UnreachableError, UsageError, WinsmithError
from winsmith.base.files import read_text, read_toml, write_text
from winsmith.base.paths import cache_dir
from winsmith.base.platforms import WIN_64, WIN_ARM64, Platform
from winsmith.base.process import run
from winsmith.base.redact import redact
from winsmith.pypi import settings
from winsmith.pypi.uv_settings import Settings, read_settings

_TRIPLES = {WIN_64: "x86_64-pc-windows-msvc", WIN_ARM64: "aarch64-pc-windows-msvc"}
# These would turn uv to another project or Python, or to installing for this machine.
_NOT_PASSED_ON = ("UV_LOCKED", "UV_PROJECT", "UV_WORKING_DIR", "UV_PYTHON", "UV_MANAGED_PYTHON")
# What a uv.toml may not hold, and a version of uv that winsmith's own need not have.
_NOT_IN_A_COPY = (
    *("sources", "workspace", "dev-dependencies", "default-groups", "dependency-groups", "managed"),
    *("package", "build-backend", "conflicts", "environments", "required-environments"),
    "required-version",
)
# uv holds a project to these, but not the tools that build it.
_NOT_FOR_BUILDS = (
    *("constraint-dependencies", "override-dependencies", "exclude-dependencies", "resolution"),
    *("extra", "all-extras", "group", "no-deps"),
)
_VARIABLES = {
    "--constraints": "UV_CONSTRAINT",
    "--overrides": "UV_OVERRIDE",
    "--excludes": "UV_EXCLUDE",
}
_NOT_FOR_BUILDS_VARIABLES = (*_VARIABLES.values(), "UV_RESOLUTION")
MISSING_FILE = "Distribution not found at"
_LOG_LINE = re.compile(r"(?m)^(?:DEBUG|INFO|WARN) .*\n")
_NO_CONNECTION = re.compile(r"error sending request|Network connectivity is disabled")
_USERS_FAULT = re.compile(r"error: (Couldn't parse|Failed to parse|Expected|Unexpected|Requested)")


class NoSolutionError(WinsmithError):
    """uv's own account of why the requirements can't be met."""

    def __init__(self, account: str, log: str = "") -> None:
        super().__init__(account)
        self.log = log


class Source(NamedTuple):
    key: str
    tree: Path
    editable: bool


class UnbuiltSourcesError(Exception):
    """uv stopped, since only a build of these sources can tell what they require."""

    def __init__(self, sources: list[Source]) -> None:
        self.sources = sources


@dataclass
class Request:
    """What uv is asked. Lines are as in a requirements file."""

    platform: Platform
    python: str  # X.Y.Z
    work: Path  # a scratch folder, which lasts until the sources that uv unpacks are built
    arguments: list[str] = field(default_factory=list)
    lines: dict[str, list[str]] = field(default_factory=dict)  # by uv's option for their file
    variables: dict[str, str] = field(default_factory=dict)
    settings_folder: Path = Path()
    preferred: list[dict[str, Any]] = field(default_factory=list)  # as pylock.toml lists them
    built: dict[str, Path] = field(default_factory=dict)  # the wheel of each source, by its key
    for_a_build: bool = False  # whether these are a build's requirements


@dataclass(frozen=True)
class Answer:
    packages: list[dict[str, Any]]  # as pylock.toml lists them, with absolute paths
    warnings: list[str]
    log: str = ""  # of uv's resolver


def choose(request: Request, *options: str) -> Answer:
    """The version and the files of each project."""
    result = request.work / "pylock.toml"
    # uv keeps what its output file holds already, wherever that still fits.
    start = {"lock-version": "1.0", "created-by": "winsmith", "packages": request.preferred}
    write_text(result, tomlkit.dumps(start))
    said, log = _compile(request, ["--format=pylock.toml", f"--output-file={result}", *options])
    packages = read_toml(result).get("packages", [])
    for package in packages:
        files = [package.get(kind, {}) for kind in ("directory", "archive", "sdist")]
        for file in (*files, *package.get("wheels", [])):
            if "path" in file:
                file["path"] = (request.work / file["path"]).resolve()
    warnings = [line for line in said.splitlines() if line.startswith("warning:")]
    return Answer(
        packages, [line for line in dict.fromkeys(warnings) if "`--pre`" not in line], log
    )


def export(folder: Path, extras: Sequence[str], groups: Sequence[str]) -> str:
    """The uv.lock of a folder, as the text of a pylock.toml."""
    choices = [*(f"--extra={name}" for name in extras), *(f"--group={name}" for name in groups)]
    command = ["export", "--frozen", "--format=pylock.toml", "--no-default-groups", *choices]
    with work_folder() as work:
        done = run_uv([*command, "--no-emit-project", "--no-header"], {}, folder, work)
    if done.returncode:
        raise UsageError(f"uv can't read the uv.lock of {folder}: {redact(done.stderr.strip())}")
    return done.stdout


def run_uv(
    arguments: Sequence[str | Path],
    variables: Mapping[str, str],
    settings_folder: Path,
    work: Path,
    *,
    for_a_build: bool = False,
) -> subprocess.CompletedProcess[str]:
    # The files in here may hold passwords.
    work.chmod(0o700)
    # uv's cache holds addresses without their login, but with a token or a query.
    cache = work / "cache" if has_secret_beyond_login() else cache_dir("uv")
    common = [f"--cache-dir={cache}", f"--project={settings_folder}", "--color=never"]
    common += ["--python", sys.executable, "--no-python-downloads"]
    left_out = (*_NOT_PASSED_ON, "UV_NO_CACHE", *(_NOT_FOR_BUILDS_VARIABLES if for_a_build else ()))
    env = {name: value for name, value in os.environ.items() if name not in left_out}
    users = read_settings(settings_folder)
    if unusable := _unusable_settings(users, for_a_build):
        kept = {key: users[key] for key in users if key not in (*unusable, *_NOT_IN_A_COPY)}
        write_text(work / "uv.toml", tomlkit.dumps(_with_logins(kept)))
        common.append(f"--config-file={work / 'uv.toml'}")
    env["WINSMITH_UV_CACHE"] = str(cache)
    env.setdefault("UV_HTTP_TIMEOUT", str(network.TIMEOUT_SECONDS))
    # pip and rattler trust the system's certificates. A Linux container may have none.
    if sys.platform != "linux" and "UV_NATIVE_TLS" not in env:
        env.setdefault("UV_SYSTEM_CERTS", "true")
    if certificate := settings.certificate():
        env["SSL_CERT_FILE"] = certificate
    with network.waiting_for("the package index"):
        return run(
            [find_uv_bin(), *arguments, *common], env={**env, **variables, "UV_NO_WRAP": "1"}
        )


def _unusable_settings(users: Settings, for_a_build: bool) -> list[str]:
    """uv has no option that switches one setting off, so it gets a copy without these."""
    found = [key for key in _NOT_FOR_BUILDS if for_a_build and key in users]
    if required := users.get("required-version"):
        from importlib.metadata import version

        bounds = SpecifierSet(re.sub(r"^(?=\d)", "==", required))
        found += [] if version("uv") in bounds else ["required-version"]
    return found


def _with_logins(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_logins(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_with_logins, value))
    return with_credentials(value) if str(value).startswith("http") else value


def _compile(request: Request, options: list[str]) -> tuple[str, str]:
    """Returns what uv said, and its resolver's log."""
    work, arguments = request.work, ["pip", "compile", *request.arguments]
    for option, lines in {"": [], **request.lines}.items():
        if lines or not option:
            file = work / f"{option.lstrip('-') or 'requirements'}.txt"
            write_text(file, "".join(f"{line}\n" for line in lines))
            arguments += [f"{option}={file}" if option else str(file)]
            # An option hides the variable that stands for it.
            users = "" if request.for_a_build else os.environ.get(_VARIABLES.get(option, ""), "")
            arguments += [f"{option}={each}" for each in users.split()]
    if "--universal" not in options:
        arguments += ["--no-universal", f"--python-platform={_TRIPLES[request.platform]}"]
    arguments += [f"--python-version={request.python}", "--no-build-isolation", "--no-header"]

    built, unbuilt = work / "built.json", work / "unbuilt"
    write_text(built, json.dumps(request.built, default=str))
    write_text(unbuilt, "")
    variables = {"WINSMITH_BUILT": str(built), "WINSMITH_UNBUILT": str(unbuilt)}
    variables |= {"PYTHONPATH": str(Path(__file__).with_name("inside")), **request.variables}
    variables["RUST_LOG"] = "uv_resolver::resolver=debug"
    done = run_uv(
        [*arguments, *options],
        variables,
        request.settings_folder,
        work,
        for_a_build=request.for_a_build,
    )
    log = "".join(_LOG_LINE.findall(done.stderr))
    said = redact(_LOG_LINE.sub("", done.stderr))
    said = re.sub(rf"(?m)^warning: Requirements file .*{work.name}.*\n", "", said)
    if not done.returncode:
        return said, log
    if noted := list(map(json.loads, read_text(unbuilt).splitlines())):
        sources = {key: Source(key, Path(tree), editable) for key, tree, editable in noted}
        raise UnbuiltSourcesError(list(sources.values()))
    account = "uv says: " + _with_lines_quoted(said, work).strip().removeprefix("error: ")
    if "No solution found" in said or MISSING_FILE in said:
        raise NoSolutionError(account, log)
    if _NO_CONNECTION.search(said) and "certificate" not in said:
        raise UnreachableError(account)
    raise (UsageError if _USERS_FAULT.search(said) else WinsmithError)(account)


def _with_lines_quoted(said: str, work: Path) -> str:
    """A place in one of winsmith's scratch files would tell the user nothing."""

    def quote(place: re.Match[str]) -> str:
        lines = read_text(work / place[1]).split("\n")
        return f"the line `{redact(lines[int(place[2]) - 1])}`"

    return re.sub(
        rf"(?:{re.escape(str(work.parent))}|\S*)[/\\]{work.name}[/\\](\w+\.txt):(\d+):\d+",
        quote,
        said,
    )
