import os
from collections import Counter
from dataclasses import dataclass

import pytest
from hypothesis import settings

from support.projects import make_project
from support.wheels import serve_index
from winsmith.base import addresses
from winsmith.base.files import read_toml, write_text
from winsmith.base.paths import DATA
from winsmith.cli import main
from winsmith.conda import logins
from winsmith.pypi.settings import override_variable

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Each has one long test. Started last, they would leave the other worker idle for minutes.
LONG_FILES = ("test_team_guide.py", "test_windows_flow.py")


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would undo the order below


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Files with more tests start first, as in xdist's own order, and a long file counts as six."""
    sizes = Counter(item.path for item in items)
    items.sort(key=lambda item: -6 if item.path.name in LONG_FILES else -sizes[item.path])


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def no_logins_from_other_tests():
    """A command keeps the credentials that it was given for as long as its process lives."""
    addresses._known.clear()
    addresses._as_written.clear()
    logins._channels.clear()


@pytest.fixture(scope="session")
def empty_channel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("empty-channel")
    for subdir in ("noarch", "win-64", "win-arm64"):
        write_text(folder / subdir / "repodata.json", "{}")
    return folder


@pytest.fixture(autouse=True)
def no_conda_forge_for_quick_tests(request, empty_channel):
    """They are to need no network, and commands such as `add` look names up there."""
    with pytest.MonkeyPatch.context() as patch:
        if {"integration", "slow"}.isdisjoint(mark.name for mark in request.node.iter_markers()):
            patch.setenv("WINSMITH_CHANNEL_CONDA_FORGE", str(empty_channel))
        yield


@pytest.fixture
def winsmith(capfd):
    """Runs the command line in this process."""

    def run(*arguments):
        capfd.readouterr()
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return Outcome(code, *capfd.readouterr())

    return run


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A package index on loopback that stands for every named index, and an empty work folder."""
    with serve_index(tmp_path / "index") as served:
        for name in ("pypi", *read_toml(DATA / "indexes.toml")):
            monkeypatch.setenv(override_variable(name), served.url)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
        work = tmp_path / "my wörk"
        work.mkdir()
        monkeypatch.chdir(work)
        yield served


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WINSMITH_CACHE", str(tmp_path / "cäche dir"))
    return tmp_path / "cäche dir"


@pytest.fixture
def project(index, own_cache, tmp_path, monkeypatch):
    """A project's folder, with a miniature index and base channel, and a cache of its own."""
    return make_project(index, tmp_path / "base", monkeypatch)
