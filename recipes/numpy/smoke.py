"""Run by `winsmith verify` in a clean prefix."""

import importlib
import importlib.metadata
import sys
from pathlib import Path

MODULES = ["numpy"]


def test_imports() -> None:
    for name in MODULES:
        importlib.import_module(name)
    installed = importlib.metadata.distribution("numpy")
    assert Path(str(installed.locate_file(""))).is_relative_to(sys.prefix)


def test_linear_algebra_and_complex_numbers_are_right() -> None:
    import numpy

    assert numpy.allclose(numpy.linalg.solve([[3, 1], [1, 2]], [9, 8]), [2, 3])
    assert numpy.allclose(numpy.exp(1j * numpy.pi), -1)
    assert numpy.allclose(numpy.fft.fft([0, 1, 0, -1]), [0, -2j, 0, 2j])
