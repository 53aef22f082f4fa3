"""Running under Wine. Each run has a Wine prefix and a server of its own, so none sees another."""

import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs

from winsmith.base.cache import cached_folder
from winsmith.base.console import say
from winsmith.base.errors import WinsmithError
from winsmith.base.paths import cache_dir
from winsmith.runner import kernelbase
from winsmith.runner.base import ABOUT_THE_MACHINE, BrokenRunnerError, Completed, Runner
from winsmith.runner.contain import run_attached, run_contained

assert sys.platform == "linux"

_LAYOUT = 4
_BOOT_SECONDS = 600
_INHERITED = ("HOME", "USER", "LOGNAME", "PATH", "LD_LIBRARY_PATH", "TZ", "WINEDEBUG")
# Wine takes these from the host only under the names WINEPATH, WINETEMP and so on.
_RENAMED = ("PATH", "TEMP", "TMP", "HOME")
# Wine drops variables that start like these, or Linux would act on them. Only Windows ignores the
# case of a name, so in lower case they reach the program and nothing else.
_FOR_WINDOWS_ONLY = ("QT_", "VK_", "XDG_", "PWD", "TMPDIR")
# A run can't be given these. In another locale, Wine garbles non-ASCII arguments and file names.
_FIXED = ("LC_ALL", "WINEPREFIX")
_OVERRIDES = "WINEDLLOVERRIDES"
_PROBE_SECONDS = 120
# Installers, dialogs, the desktop and devices; and WMI, whose stub Python's `platform` would call.
_DISABLED = (
    "mscoree,mshtml,winemenubuilder.exe,winedbg.exe,explorer.exe,"
    "plugplay.exe,winebus.sys,wineusb.sys,winebth.sys,wbemprox"
)
# Wine asks this driver about every file that a program looks at, which doubles an import's time.
_MOUNT_MANAGER = "mountmgr.sys"
# Wine's C and C++ runtimes have stubs and its OpenCL needs the host's, so a prefix's come first.
_NATIVE_FIRST = (
    "ucrtbase,vcruntime140,vcruntime140_1,msvcp140,msvcp140_1,msvcp140_2,"
    "msvcp140_atomic_wait,msvcp140_codecvt_ids,vcomp140,concrt140,opencl"
)
# The server writes the registry as it ends. It holds standard error open, so `cat` waits for that.
_BOOT_SCRIPT = """
{ "$0" wineboot --init && "$0" winecfg -v win10 && touch booted; } 2>&1 | cat >&2
rm booted && test -s system.reg
"""
# What is deleted from the registry that Wine sets up.
_UNWANTED_SETTINGS = (
    # This TEMP would win over the one that a run is given.
    rb'"TE?MP"=.*\n',
    # Each run would start a process for each of these: devices whose drivers are disabled, their
    # manager, and an event log that is only a stub.
    rb"\[System\S*(?:Enum\\+ROOT\\+WINE\b|Services\\+(?:PlugPlay|Eventlog)\]).*\n(?:.+\n)*",
)
_FONT_COMPLAINT = r"Wine cannot find the FreeType font library\.(?:.*\n){4}"


@dataclass(frozen=True)
class Wine:
    program: Path
    name: str = "Wine"
    system_dlls: Sequence[Path] = ()
    notes: Sequence[str] = ()
    services: bool = True


class WineRunner(Runner):
    def __init__(self, wine: Wine) -> None:
        super().__init__(wine.name)
        self._wine = wine.program
        self._system_dlls = wine.system_dlls
        self._disabled = f"{_DISABLED},{_MOUNT_MANAGER if wine.services else 'services.exe'}"
        self._version = version_of(wine.program)
        self.notes += [self._version, *wine.notes]
        identity = f"{_LAYOUT} {wine.program} {self._version} {os.getuid()}".encode()
        key = hashlib.sha256(identity).hexdigest()[:8]
        self._template = cached_folder("wine", f"prefix-{key}", self._boot)

    def path(self, path: Path) -> str:
        return "Z:" + os.path.abspath(path).replace("/", "\\")

    def local_path(self, path: str) -> Path:
        return Path(path.replace("\\", "/").removeprefix("Z:"))

    def users_variables(self) -> dict[str, str]:
        # An active environment of Linux's leaves paths of its own in variables such as TCL_LIBRARY.
        active = [os.environ.get(name) for name in ("CONDA_PREFIX", "VIRTUAL_ENV")]
        return {
            name: value
            for name, value in os.environ.items()
            if not ABOUT_THE_MACHINE.fullmatch(name)
            and not any(f"{folder}/" in value for folder in active if folder)
        }

    def _inherited(self) -> dict[str, str]:
        return {name.upper(): value for name, value in self.users_variables().items()}

    def _execute(
        self, argv: list[str], env: dict[str, str], cwd: Path | None, timeout: float
    ) -> Completed:
        with self._own_prefix(env) as (scratch, variables):
            # They take as long to start as the rest of Wine. Only a user's command gets them.
            variables[_OVERRIDES] += ";services.exe=d"
            command = [str(self._wine), *argv]
            done = run_contained(command, env=variables, cwd=cwd, timeout=timeout, scratch=scratch)
        return replace(done, stderr=re.sub(_FONT_COMPLAINT, "", done.stderr))

    def _execute_attached(self, argv: list[str], env: dict[str, str], timeout: float) -> Completed:
        noise = re.compile(_FONT_COMPLAINT.encode())
        # What reads the streams is a Linux program.
        env = {"PYTHONIOENCODING": "utf-8", **env}
        with self._own_prefix(env, _users_folder()) as (scratch, variables):
            command = [str(self._wine), *argv]
            return run_attached(
                command, env=variables, timeout=timeout, scratch=scratch, noise=noise
            )

    def _not_passed_on(self, env: dict[str, str]) -> list[str]:
        """Wine is asked, since what it replaces depends on its version and on its registry."""
        wanted = {name: value for name, value in env.items() if name not in ("PATH", _OVERRIDES)}
        if not wanted:
            return []
        with tempfile.TemporaryDirectory() as folder:
            command, listing = ["cmd.exe", "/d", "/u", "/c", "set >seen"], Path(folder, "seen")
            done = self._execute(command, env, listing.parent, _PROBE_SECONDS)
            if not listing.exists():
                raise WinsmithError(
                    f"Wine doesn't start with your variables: {done.stderr.strip()}"
                )
            seen = listing.read_bytes().decode("utf-16-le", errors="replace")
        return [
            name
            for name, value in wanted.items()
            if not re.search(f"(?m)^(?i:{re.escape(name)})={re.escape(value)}\r$", seen)
        ]

    def _program_folders(self, path: str) -> list[Path]:
        folders = [folder.replace("\\", "/") for folder in path.split(";")]
        windows = self._template / "drive_c/windows"
        ours = [Path(folder[2:]) for folder in folders if folder.upper().startswith("Z:")]
        return [*ours, windows / "system32", windows]

    @contextmanager
    def _own_prefix(
        self, env: dict[str, str], users: Path | None = None
    ) -> Iterator[tuple[Path, dict[str, str]]]:
        """A Wine prefix for one run, and the variables that start Wine in it with `env`.

        `users` is a folder that outlasts the run, to serve as C:\\users.
        """
        # Intel's OpenMP asks for processor groups in a way that Wine doesn't answer.
        env = {"KMP_AFFINITY": "disabled", "TEMP": r"C:\Temp", "TMP": r"C:\Temp", **env}
        renamed = {_linux_name(name): value for name, value in env.items() if name not in _FIXED}
        with tempfile.TemporaryDirectory(prefix="run-", dir=cache_dir("wine")) as temporary:
            scratch = Path(temporary)
            self._clone_template(scratch, users)
            ours = _environment(scratch, self._disabled)
            overrides = filter(None, [ours[_OVERRIDES], kernelbase.OVERRIDE, env.get(_OVERRIDES)])
            try:
                yield scratch, ours | renamed | {_OVERRIDES: ";".join(overrides)}
            finally:
                _remove_server_socket(scratch)

    def _boot(self, template: Path) -> None:
        say(f"Setting up {self.name} ({self._version})")
        done = run_contained(
            ["sh", "-c", _BOOT_SCRIPT, str(self._wine)],
            env=_environment(template, _DISABLED),
            cwd=template,
            timeout=_BOOT_SECONDS,
        )
        _remove_server_socket(template)
        if done.returncode:
            cause = "it took too long" if done.timed_out else done.stderr.strip()
            raise BrokenRunnerError(f"{self._wine} couldn't make its prefix: {cause}")
        kernelbase.patch(template / "drive_c/windows/system32/kernelbase.dll")
        for dll in self._system_dlls:
            shutil.copy(dll, template / "drive_c/windows/system32")
        for registry in template.glob("*.reg"):
            unwanted = b"(?m)^(?:%s)" % b"|".join(_UNWANTED_SETTINGS)
            registry.write_bytes(re.sub(unwanted, b"", registry.read_bytes()))
        # A later Wine at the same path gets a new template, so this one is never updated.
        (template / ".update-timestamp").write_text("disable\n", encoding="utf-8")

    def _clone_template(self, scratch: Path, users: Path | None) -> None:
        """A Wine prefix that shares only C:\\windows with the template."""
        for file in (*self._template.glob("*.reg"), self._template / ".update-timestamp"):
            shutil.copy(file, scratch)
        drive, devices = scratch / "drive_c", scratch / "dosdevices"
        for folder in (drive / "Temp", drive / "ProgramData", drive / "Program Files", devices):
            folder.mkdir(parents=True)
        if users:
            (drive / "users").symlink_to(users)
        for name, _, _ in os.walk(self._template / "drive_c/users"):
            (scratch / Path(name).relative_to(self._template)).mkdir(exist_ok=True)
        (drive / "windows").symlink_to(self._template / "drive_c/windows")
        (devices / "c:").symlink_to(drive)
        (devices / "z:").symlink_to("/")


def version_of(program: Path) -> str:
    try:
        done = run_contained([str(program), "--version"], env=os.environ, timeout=60)
    except WinsmithError as error:
        raise BrokenRunnerError(str(error)) from error
    if done.returncode or not done.stdout.strip():
        raise BrokenRunnerError(f"{program} doesn't start: {done.stderr.strip()}")
    return done.stdout.strip().splitlines()[-1]


def is_old(version: str) -> bool:
    """Before Wine 9, current Rust programs don't load: it lacks bcryptprimitives.dll."""
    return bool(re.match(r"wine-[1-8]\.", version))


def _users_folder() -> Path | None:
    """It is not in the cache, since programs save their users' work there."""
    folder = platformdirs.user_data_path("winsmith") / "wine-users"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:  # as in a container whose user has no home
        say(f"warning: {folder} can't be made, so C:\\users won't be kept. Set XDG_DATA_HOME.")
        return None
    return folder


def _linux_name(name: str) -> str:
    """The name to give Wine for a variable that the Windows program knows as `name`."""
    if name in _RENAMED:
        return f"WINE{name}"
    return name.lower() if name.startswith(_FOR_WINDOWS_ONLY) else name


def _environment(wine_prefix: Path, disabled: str) -> dict[str, str]:
    return {
        "WINEDEBUG": "-all,err+module",
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        "LC_ALL": "C.UTF-8",
        "WINEPREFIX": str(wine_prefix),
        _OVERRIDES: f"{disabled}=d;{_NATIVE_FIRST}=n,b",
    }


def _remove_server_socket(wine_prefix: Path) -> None:
    """Wine names the socket's folder after the prefix's inode. Debian's has places of its own."""
    status, user = wine_prefix.stat(), os.getuid()
    for parent in (f"/tmp/.wine-{user}", f"/run/user/{user}/wine"):
        shutil.rmtree(f"{parent}/server-{status.st_dev:x}-{status.st_ino:x}", ignore_errors=True)
    if (pointer := wine_prefix / "wineserver").is_file():
        name = pointer.read_text(encoding="utf-8", errors="replace")
        if re.fullmatch(r"wine-\w{6}", name):
            shutil.rmtree(f"/tmp/{name}", ignore_errors=True)
