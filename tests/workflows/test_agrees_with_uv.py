"""`sync` installs the versions that uv chooses, from the real index, in each format."""

import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version
from uv import find_uv_bin

from support import windows
from winsmith.base.paths import own_folder
from winsmith.base.platforms import WIN_64
from winsmith.environments.lock.lockfile import read_lock
from winsmith.pypi.settings import DEFAULT_INDEX, addresses

pytestmark = pytest.mark.slow

REQUIREMENTS = """
-c limits.txt
requests[socks]
pydantic>=2
click
docopt  # it has only an sdist
pywin32-ctypes; sys_platform == "win32"
uvloop; sys_platform != "win32"
"""
STANDARD = """
[project]
name = "app"
version = "1.0"
requires-python = ">=3.12"
dependencies = ["httpx", "jinja2>=3.1"]
optional-dependencies.fast = ["orjson"]

[dependency-groups]
test = ["pytest>=8"]

[tool.uv]
override-dependencies = ["idna>=3.4,<3.8"]

[build-system]
requires = ["uv_build"]
build-backend = "uv_build"
"""
POETRY = """
[tool.poetry]
name = "app"
version = "1.0"
description = ""
authors = []
packages = [{include = "app", from = "src"}]

[tool.poetry.dependencies]
python = "^3.10"
rich = "^13.0"
attrs = "~23.1"
tqdm = [{version = "<4.60", python = "<3.11"}, {version = ">=4.66", python = ">=3.11"}]

[build-system]
requires = ["poetry-core"]
build-backend = "poetry.core.masonry.api"
"""
SETUP = """
from setuptools import setup

setup(
    name="app",
    version="1.0",
    package_dir={"": "src"},
    packages=["app"],
    install_requires=["python-dateutil", "loguru"],
)
"""
ENVIRONMENT = """
channels: [conda-forge]
dependencies:
  - python=3.12
  - pip:
      - -r requirements.txt
"""
LISTS = {"requirements.txt": REQUIREMENTS, "limits.txt": "urllib3<2.3"}
CHOICES = ("--extra=fast", "--group=test")


@pytest.fixture
def installed(winsmith, tmp_path, monkeypatch):
    """Runs `sync`, and gives the versions in the prefix, less that of the project itself."""
    windows.runner(WIN_64)
    monkeypatch.chdir(tmp_path)
    write({"src/app/__init__.py": ""})

    def run(*arguments):
        outcome = winsmith("sync", "--platform", WIN_64, "--no-verify", *arguments)
        assert outcome.code == 0, outcome.err
        prefix = Path(outcome.out.rpartition(" is installed in ")[2].strip())
        found = distributions(path=[str(prefix / "Lib/site-packages")])
        versions = {canonicalize_name(each.name): Version(each.version) for each in found}
        shutil.rmtree(prefix)
        if not Path("requirements.txt").is_file():
            assert versions.pop("app") == Version("1.0")
        return versions

    return run


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, "utf-8")


def uv(*words):
    common = ["--default-index", addresses(DEFAULT_INDEX)[0], "--python", sys.executable]
    command = [find_uv_bin(), *words, *common, "--no-python-downloads"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def chosen_by_uv(*words):
    """For the release of Python that `sync` locked."""
    packages = read_lock(own_folder("envs") / "default/winsmith.lock")[str(WIN_64)].packages
    python = next(package.version for package in packages if package.name == "python")
    target = ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", python]
    lines = uv("pip", "compile", *words, *target, "--no-header", "--no-annotate").splitlines()
    versions = {pin.name: Version(str(pin.specifier)[2:]) for pin in map(Requirement, lines)}
    assert len(versions) > 3
    return versions


@pytest.mark.parametrize(
    ("files", "choices"),
    [
        pytest.param(LISTS, (), id="requirements"),
        pytest.param({"pyproject.toml": STANDARD}, CHOICES, id="standard"),
        pytest.param({"pyproject.toml": POETRY}, (), id="poetry"),
        pytest.param({"setup.py": SETUP}, (), id="setup"),
    ],
)
def test_a_list_of_requirements(installed, files, choices):
    write(files)
    assert installed(*choices) == chosen_by_uv(next(iter(files)), *choices)


def test_the_pip_section_of_environment_yml(installed):
    write(LISTS | {"environment.yml": ENVIRONMENT})
    ours, theirs = installed("-r", "environment.yml"), chosen_by_uv("requirements.txt")
    # conda-forge's Python may bring pip, and what pip needs.
    assert ours.keys() - theirs.keys() <= {"pip", "setuptools", "wheel", "packaging"}
    assert {name: ours.get(name) for name in theirs} == theirs


@pytest.mark.parametrize(("lock", "choices"), [("uv.lock", CHOICES), ("pylock.toml", ())])
def test_a_lock_of_old_versions(installed, lock, choices):
    write({"pyproject.toml": STANDARD})
    uv("lock", "-P", "httpx==0.27.0", "-P", "jinja2==3.1.2", "-P", "idna==3.4")
    uv("export", "--frozen", *CHOICES, "--format", "pylock.toml", "-o", "pylock.toml")
    uv("export", "--frozen", *CHOICES, "--no-emit-project", "--no-hashes", "-o", "pins.txt")
    ours = installed("-r", lock, *choices)
    assert ours["idna"] == Version("3.4")
    assert ours == chosen_by_uv("pins.txt", "--no-deps", "--no-config")
