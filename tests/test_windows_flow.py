"""An installed winsmith follows the team guide as a Windows program.

On Windows nothing is replaced. Under Wine, conda-forge is a folder, rattler-build's engine stands
in for rattler-build.exe, and the steps that need pixi are left out or done on Linux. What winsmith
writes under Wine is compared with what it writes on Linux.
"""

import json
import os
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pytest

from support.base_mirror import base_mirror
from support.built import run_winsmith
from support.wheels import sha256
from support.windows_host import PLATFORM, UNDER_WINE, windows_host, winsmith_wheel
from winsmith.base.files import read_text, write_text
from winsmith.base.platforms import WIN_ARM64

pytestmark = pytest.mark.integration

PYPROJECT = """
[build-system]
requires = ["setuptools<81"]
build-backend = "setuptools.build_meta"

[project]
name = "greeter"
version = "1.0"
scripts = {greet = "greeter:main"}
"""
GREETER = """
import docopt
from markupsafe._speedups import _escape_inner

def main():
    print(_escape_inner(docopt.docopt("Usage: greet NAME")["NAME"]))
"""
HANDWRITTEN = f"""
[workspace]
channels = ["../../output", "conda-forge"]
platforms = ["{PLATFORM}"]

[dependencies]
markupsafe = "*"

[pypi-dependencies]
cowsay = "==6.1"
"""


SYNC = ["sync", "-r", "requirements.txt"]
PACKAGING = [
    ["add", "markupsafe==3.0.3", "--platform", PLATFORM.subdir],
    ["build", "markupsafe", "--platform", PLATFORM.subdir],
    [*SYNC, "--no-verify"],  # which takes the new recipe's package
    ["env", "pack", "default", "default.zip"],
]
CREATE = ["env", "create", "team", "-r", "team.txt"]


@dataclass(frozen=True)
class Extra:
    """A project that winsmith's collection has a recipe for, and code that uses it."""

    name: str = ""
    code: str = "print('edited')"
    printed: str = "edited"
    needs: str = ""  # from conda-forge, beside Python


NINJA = Extra("ninja", "import shutil; print(shutil.which('ninja')[-9:].lower())", "ninja.exe")
TORCH = Extra(
    "torch",
    "import torch; print(torch.arange(4).dot(torch.arange(4)))",
    "tensor(14)",
    "filelock fsspec jinja2 networkx numpy pip setuptools sympy typing_extensions",
)


class Team:
    """A project, and winsmith installed from its wheel in a Windows Python."""

    def __init__(self, folder, extra):
        self.extra, self.project = extra, new_project(folder / "Zoë's project", extra)
        # Wine's cmd can't start rattler-build's script from a path that isn't ASCII.
        self.host = windows_host(folder / "the tool")
        self.host.install(winsmith_wheel(folder / "the tool"))
        if UNDER_WINE:
            specs = ["python 3.13.* *_cp313", *extra.needs.split()]
            self.mirror = base_mirror(specs, PLATFORM)
            self.set_folder("WINSMITH_CHANNEL_CONDA_FORGE", self.mirror)

    def set_folder(self, variable, folder):
        self.host.variables[variable] = self.host.runner.path(folder)

    def winsmith(self, *arguments):
        return self.host.run(self.host.winsmith, *arguments, cwd=self.project)


def new_project(folder, extra):
    """It needs a compiled wheel, a pure sdist, and itself."""
    write_text(folder / "pyproject.toml", PYPROJECT)
    write_text(folder / "src/greeter.py", GREETER)
    write_text(folder / "team.txt", f"markupsafe==3.0.3\n{extra.name}\n")
    write_text(folder / "requirements.txt", "-r team.txt\ndocopt==0.6.2\n-e .\n")
    return folder


def written_in(project):
    patterns = (
        ".winsmith/envs/*/*",
        ".winsmith/recipes/*/*",
        ".winsmith/output/*/*.conda",
        "*.zip",
    )
    files = (file for pattern in patterns for file in project.glob(pattern) if file.is_file())
    return {file.relative_to(project).as_posix(): sha256(file) for file in files}


def sync_and_run(team):
    team.winsmith(*SYNC)
    write_text(team.project / "src/greeter.py", f"{GREETER}{team.extra.code}\n")
    printed = team.winsmith("run", "--", "greet", "<Zoë>")
    assert printed.split() == [team.extra.printed, "&lt;Zoë&gt;"]
    assert not (team.host.cache / "tools").exists(), "pixi or rattler-build was installed"


def make_packages(team):
    if UNDER_WINE:
        team.host.add_rattler_build_stand_in()
    for command in PACKAGING:
        team.winsmith(*command)
    team.winsmith("env", "lock", "--check")


def on_linux(team, *commands):
    """The folder of the same project, synced and then given these commands on Linux."""
    project = new_project(team.project.with_name("linux"), team.extra)
    for command in ([*SYNC, "--no-verify"], *commands):
        run_on_linux(team, project, command)
    return project


def run_on_linux(team, project, command):
    variables = os.environ | {"WINSMITH_CHANNEL_CONDA_FORGE": str(team.mirror)}
    run_winsmith(*command, cwd=project, env=variables)


def compare_with_linux(team):
    expected = written_in(on_linux(team, *PACKAGING))
    assert {".lock", ".conda", ".zip"} < {Path(name).suffix for name in expected}
    assert written_in(team.project) == expected


def lock_with_pixi(team):
    write_text(team.project / "envs/handwritten/pixi.toml", HANDWRITTEN)
    team.winsmith("env", "lock", "handwritten")
    team.winsmith("run", "handwritten", "--", "python", "-c", "import cowsay, markupsafe._speedups")


def verify_and_publish(team, share):
    builds = json.loads(team.winsmith("verify", "--json"))["builds"]
    assert {(row["recipe"], row["level"], row["runner"]) for row in builds} >= {
        (recipe, "ran", team.host.runner.name) for recipe in ("markupsafe", team.extra.name)
    }
    team.winsmith("publish", share, "--require-ran")


def install_as_a_colleague(team, share):
    shutil.rmtree(team.project / ".winsmith/output")
    team.set_folder("WINSMITH_CHANNEL", share)
    team.winsmith("env", "install", "team", "an env")
    printed = team.winsmith("run", "an env", "--", "python", "-c", team.extra.code)
    assert printed.strip() == team.extra.printed
    team.winsmith("env", "export", "team", "exported")
    assert share.name in unquote(read_text(team.project / "exported/pixi.lock"))
    assert not (team.project / ".winsmith/output").exists(), "the packages were built again"


def test_from_sync_to_packages(tmp_path):
    team = Team(tmp_path, Extra())
    sync_and_run(team)
    make_packages(team)
    if UNDER_WINE:
        compare_with_linux(team)
    else:
        lock_with_pixi(team)


@pytest.mark.slow
@pytest.mark.parametrize("extra", [NINJA, TORCH], ids=lambda extra: extra.name)
def test_the_whole_guide(tmp_path, extra):
    if extra is TORCH and PLATFORM == WIN_ARM64:
        pytest.skip("PyPI has no torch for ARM64")
    team, share = Team(tmp_path, extra), tmp_path / "le pärtage"
    sync_and_run(team)
    make_packages(team)
    if UNDER_WINE:
        compare_with_linux(team)
        run_on_linux(team, team.project, CREATE)
    else:
        team.winsmith(*CREATE)
    verify_and_publish(team, share)
    install_as_a_colleague(team, share)


@pytest.mark.slow
def test_a_portable_zip(tmp_path):
    team, pack = Team(tmp_path, Extra()), ["env", "pack", "default", "app.zip", "--portable"]
    team.winsmith(*SYNC, "--no-verify")
    team.winsmith(*pack)
    shutil.unpack_archive(team.project / "app.zip", tmp_path / "given")
    printed = team.host.run(tmp_path / "given/greeter/greet.exe", "<a>", cwd=tmp_path)
    assert printed.strip() == "&lt;a&gt;"
    if UNDER_WINE:
        project = on_linux(team, [*pack, "--no-verify"])
        assert members(team.project / "app.zip") == members(project / "app.zip")
        assert written_in(team.project) == written_in(project)


def members(archive):
    with zipfile.ZipFile(archive) as packed:
        return {entry.filename: entry.CRC for entry in packed.infolist()}
