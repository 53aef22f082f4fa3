"""Bytecode is compiled ahead of an import, and nothing is run for that."""

import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest

from support import windows
from winsmith.base.files import write_text
from winsmith.base.platforms import WIN_64
from winsmith.verify.lookahead import compiling_ahead, likely_sources

PACKAGE = """\
from typing import TYPE_CHECKING
import first.inner as alias  # import commented
from . import (
    second,  # unused
    NAME,
)
try:
    from .third import thing
except ImportError:
    from ... import outside
if TYPE_CHECKING:
    import unused

def later(
    argument,
):
    import unused

    from . import unused
import last
"""


def test_the_files_come_in_the_order_of_the_import(tmp_path):
    expected = ["top/__init__.py", "first/__init__.py", "first/inner.py", "top/second.py"]
    expected += ["top/third.py", "last.py"]
    for name in (*expected, "unused.py", "top/unused.py", "alias.py", "commented.py"):
        write_text(tmp_path / name, "import top\n")
    (tmp_path / "top/__init__.py").write_bytes(PACKAGE.replace("\n", "\r\n").encode())
    assert likely_sources(tmp_path, ["top", "absent"]) == [tmp_path / name for name in expected]


@pytest.mark.parametrize("module", ["pytest", "rich.progress"])
def test_most_of_a_real_import_is_foreseen(module):
    site = Path(sysconfig.get_path("purelib"))
    code = f"""import sys; before = set(sys.modules); import {module}
for name in sys.modules.keys() - before: print(getattr(sys.modules[name], "__file__", ""))"""
    listed = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    run = {Path(file) for file in listed if file.endswith(".py") and site in Path(file).parents}
    foreseen = set(likely_sources(site, [module]))
    assert len(run & foreseen) > 0.7 * len(run | foreseen)


@pytest.mark.integration
def test_python_takes_the_bytecode_and_no_module_was_run(tmp_path, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    runner = windows.runner(WIN_64)
    ignore = shutil.ignore_patterns("*.pdb", "include", "site-packages")
    prefix = shutil.copytree(windows.python_prefix(WIN_64), tmp_path / "p", ignore=ignore)
    package, names = prefix / "Lib/site-packages/big", [f"m{n}" for n in range(120)]
    write_text(package / "__init__.py", f"from . import {', '.join(names)}, broken\n")
    write_text(package / "broken.py", "def (")
    for name in names:
        write_text(package / f"{name}.py", "open(__file__ + '.ran', 'w').close()\n")

    with compiling_ahead(runner, prefix, ["big"]):
        deadline = time.monotonic() + 120
        while not any(package.glob("__pycache__/__init__.*.pyc")) and time.monotonic() < deadline:
            time.sleep(0.1)
    written = {file: file.stat().st_mtime_ns for file in package.glob("__pycache__/*")}
    assert len(written) == 121
    assert not list(package.glob("*.ran"))

    done = runner.run([prefix / "python.exe", "-c", "import big"], timeout=120)
    assert "SyntaxError" in done.stderr
    assert len(list(package.glob("*.ran"))) == 120
    assert {file: file.stat().st_mtime_ns for file in package.glob("__pycache__/*")} == written
