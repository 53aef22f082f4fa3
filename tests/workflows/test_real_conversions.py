"""`env create` of real projects that conda's names, versions or runtimes could spoil."""

import pytest

from support import windows
from support.built import run_winsmith
from support.projects import locked
from winsmith.base.platforms import WIN_64
from winsmith.conda import base_channel

pytestmark = pytest.mark.slow
# Each library starts its own OpenMP runtime, and two different ones would abort the process.
TWO_OPENMP_USERS = """
import numpy
square = numpy.ones((500, 500), "float32")
product = square @ square
import ctranslate2
halves = ctranslate2.StorageView.from_array(product).to(ctranslate2.DataType.float16)
print(numpy.array(halves.to(ctranslate2.DataType.float32))[0, 0])
"""
PINS = {
    "tk": "0.1.0",
    "pandoc": "2.4",
    "delegator": "0.0.3",
    "mss": "10.2.0",
    "dask": "2026.11.0",
    "google-search-results": "2.4.2",
    "rouge-score": "0.1.2",
    "comfyui-embedded-docs": "0.5.3",
}
VERSIONS = """
import sys, tkinter, dask, mss, serpapi, rouge_score, comfyui_embedded_docs
from importlib.metadata import version
print(*map(version, sys.argv[1:]))
"""


@pytest.fixture
def create(tmp_path, monkeypatch):
    """Gives a function that runs Python code in the new environment."""
    windows.runner(WIN_64)
    monkeypatch.chdir(tmp_path)

    def python(code, *arguments):
        command = ("run", "--timeout", 600, "--", "python", "-c", code, *arguments)
        return run_winsmith(*command, cwd=tmp_path).strip()

    def run(*requirements):
        (tmp_path / "requirements.txt").write_text("\n".join(requirements), "utf-8")
        options = ("-r", "requirements.txt", "--platform", "win-64")
        run_winsmith("env", "create", "default", *options, cwd=tmp_path)
        return python

    return run


def test_ctranslate2_works_beside_numpy(create):
    assert create("ctranslate2", "numpy")(TWO_OPENMP_USERS) == "500.0"


def test_each_project_arrives_at_its_version_and_takes_no_other_softwares_name(create):
    python = create(*(f"{name}=={version}" for name, version in PINS.items()))
    assert python(VERSIONS, *PINS).split() == list(PINS.values())
    assert locked()["tk"].endswith(" conda-forge") and "tk.pypi" in wheels_made_packages()
    # Not every mirror of conda-forge has the program pandoc.
    is_taken = bool(base_channel.records(["pandoc"], WIN_64))
    assert ("pandoc.pypi" if is_taken else "pandoc") in wheels_made_packages()


def test_no_icu_comes_with_pyside6_to_hide_that_of_windows(create):
    python = create("PySide6-Essentials", "numpy")
    found = "import pathlib, sys; print(*pathlib.Path(sys.prefix).rglob('icuuc.dll'))"
    assert python(found) == ""


def wheels_made_packages():
    return [name for name, source in locked().items() if source.endswith(" winsmith")]
