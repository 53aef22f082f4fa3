"""Helpers that several test modules share."""

import os

import pytest


def unavailable(reason):
    """Skip on a contributor's machine. Under CI, a run that can't happen is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"can't run under CI: {reason}")
    pytest.skip(reason)
