"""Real portable zips, run from an awkward folder after the project and the cache have gone."""

import json
import zipfile
from pathlib import Path

import pytest

from support import windows
from support.projects import replace_runner_for
from support.sources import write_project
from winsmith.base.files import sha256_of, write_text
from winsmith.base.platforms import WIN_64, WIN_ARM64
from winsmith.build.compilers import build_platform

pytestmark = pytest.mark.slow
REPORT = """
import importlib.util, json, multiprocessing, os, sys

def state():
    return {"stray": bool(importlib.util.find_spec("stray")), "utf8": sys.flags.utf8_mode}

def bar():
    for stream in (sys.stdout, sys.stderr):
        stream.write("\\u2588")
        stream.flush()
    return 5

def main():
    sys.stderr.buffer.write(sys.stdin.buffer.read())
    with multiprocessing.Pool(1) as pool:
        seen = {"own": state(), "in a child": pool.apply(state), "variables": dict(os.environ)}
    print(json.dumps(seen | {"arguments": sys.argv[1:], "executable": sys.executable}))
    return 7
"""
MANIFEST = """
[workspace]
channels = {channels}
platforms = ["{platform}"]

[tool.winsmith.sync]

[activation]
scripts = ["start.bat"]
env.PYTHONUTF8 = "1"
"""
TORCH_PROJECT = """
[project]
name = "app"
version = "1.0"
dependencies = ["torch", "numpy"]
scripts.solve = "app:main"

[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
"""
SOLVE = """
import numpy, torch

def main():
    x = torch.linalg.solve(torch.eye(2) * 2, torch.tensor([2.0, 4.0]))
    print(numpy.linalg.solve(numpy.eye(2) / 2, x.numpy()))
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Enters an empty project with a cache of its own. Wine stays in the usual cache."""

    def run(platform):
        # An ARM64 project is built by an x64 Python.
        runners = {each: windows.runner(each) for each in (platform, build_platform(platform))}
        replace_runner_for(monkeypatch, runners.get)
        (tmp_path / "maker/project").mkdir(parents=True)
        monkeypatch.chdir(tmp_path / "maker/project")
        monkeypatch.setenv("WINSMITH_CACHE", str(tmp_path / "maker/cache"))
        return runners[platform]

    return run


def succeed(winsmith, *arguments):
    outcome = winsmith(*arguments)
    assert outcome.code == 0, outcome.err
    print(outcome.err, outcome.out)
    return outcome.err


def handed_over(tmp_path, monkeypatch):
    folder = tmp_path / "Zoë's (x86) [1] 100%"
    with zipfile.ZipFile("app.zip") as packed:
        packed.extractall(folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WINSMITH_CACHE", str(tmp_path / "unused"))
    (tmp_path / "maker").rename(tmp_path / "gone")
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert not [file for file in files if tmp_path.name.encode() in file.read_bytes()]
    return folder / "app"


@pytest.mark.parametrize("platform", [WIN_64, WIN_ARM64], ids=str)
def test_launchers_hide_the_machine_and_pass_all_on(
    start, winsmith, tmp_path, monkeypatch, platform
):
    python, channels = windows.python_prefix(platform), windows.extra_channels(platform)
    runner = start(platform)
    scripts = "[console_scripts]\nreport = app:main\n[gui_scripts]\nwindow = app:main\n"
    scripts += "bar = app:bar\n"
    about = '[project]\nname = "app"\nversion = "1.0"\n'
    write_project(Path(), "app", pyproject=about, setup=f"entry_points = {scripts!r}", code=REPORT)
    listed = json.dumps([*(channel.as_posix() for channel in channels), "conda-forge"])
    write_text(Path("envs/default/pixi.toml"), MANIFEST.format(channels=listed, platform=platform))
    Path("envs/default/start.bat").write_bytes(
        b'echo noise\r\nset "FROM_SCRIPT=%CONDA_PREFIX%\\data"'
    )
    succeed(winsmith, "sync", "--platform", platform, "--no-verify")
    said = succeed(winsmith, "env", "pack", "default", "app.zip", "--portable")
    assert f"Imported 1 of 1 project on {runner.name}" in said
    if platform == WIN_64:
        succeed(winsmith, "env", "pack", "default", "again.zip", "--portable", "--no-verify")
        assert sha256_of(Path("again.zip")) == sha256_of(Path("app.zip"))

    folder = handed_over(tmp_path, monkeypatch)
    before = set(folder.rglob("*"))
    # Under Wine, each run has a registry of its own.
    registry = [] if runner.name == "Windows" else ["--registry"]
    user = ["python", Path(__file__).with_name("use_launchers.py"), folder, tmp_path / "other"]
    done = runner.run([*user, *registry], prefix=python, timeout=900)
    assert done.stdout == "all is well\n", done.stderr
    assert set(folder.rglob("*")) == before, "some module had no bytecode"


def test_a_project_with_torch_runs(start, winsmith, tmp_path, monkeypatch):
    runner = start(WIN_64)
    Path("pyproject.toml").write_text(TORCH_PROJECT, "utf-8")
    Path("app").mkdir()
    Path("app/__init__.py").write_text(SOLVE, "utf-8")
    succeed(winsmith, "sync", "--platform", "win-64", "--no-verify")
    said = succeed(winsmith, "env", "pack", "default", "app.zip", "--portable")
    assert "Imported 3 of 3 projects" in said and "torch: Intel's MKL" in said

    folder = handed_over(tmp_path, monkeypatch)
    done = runner.run([folder / "solve.exe"], timeout=600)
    assert (done.returncode, done.stdout) == (0, "[2. 4.]\n"), done.stderr
