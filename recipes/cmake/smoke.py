"""Run by `winsmith verify`, with the python.exe of a clean prefix that holds the package."""

import subprocess
import sys
from pathlib import Path

BIN = Path(sys.prefix, "Library", "bin")


def test_a_script_uses_a_module() -> None:
    script = """
        include(CMakePrintHelpers)
        math(EXPR product "6 * 7")
        cmake_print_variables(product)
    """
    Path("product.cmake").write_text(script, encoding="utf-8")
    assert b'product="42"' in subprocess.check_output([BIN / "cmake.exe", "-P", "product.cmake"])


def test_ctest_starts() -> None:
    assert subprocess.check_output([BIN / "ctest.exe", "--version"]).startswith(b"ctest version")
