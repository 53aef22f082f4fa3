"""Most users are on Windows, so the unit tests also run with Windows Python under Wine."""

import re
import sys
from pathlib import Path

import pytest

from support import unavailable, windows
from support.windows_wheels import windows_wheels
from winsmith.platforms import WIN_64

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.integration
@pytest.mark.skipif(sys.platform == "win32", reason="they have just run on Windows itself")
def test_the_unit_tests_pass_with_windows_python(tmp_path):
    runner = windows.runner(WIN_64)
    if re.match(r"wine-[1-8]\.", runner.notes[0]):
        unavailable(f"py-rattler needs Wine 9 or later, and this is {runner.notes[0]}")
    prefix = windows.python_prefix(WIN_64)
    # An environment of its own, so that the tests' subprocesses find the same packages.
    site = tmp_path / "Lib/site-packages"
    site.mkdir(parents=True)
    folders = [runner.path(ROOT / "scripts"), runner.path(windows_wheels())]
    (site / "winsmith.pth").write_text("\n".join(folders), encoding="utf-8")
    made = runner.run(
        ["python", "-m", "venv", "--without-pip", tmp_path], prefix=prefix, timeout=120
    )
    assert made.returncode == 0, made.stderr

    options = ["-q", "-p", "no:cacheprovider", "--tb=short", "-m", "not integration and not slow"]
    done = runner.run(
        [tmp_path / "Scripts/python.exe", "-m", "pytest", *options],
        prefix=prefix,
        cwd=ROOT,
        timeout=1200,
    )

    print(done.stdout, done.stderr)
    assert done.returncode == 0, "the output is below"
    assert re.search(r"\d+ passed", done.stdout)
