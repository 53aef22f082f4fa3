"""Real packages that several tests use, built once into the cache."""

import functools
import subprocess
import sys

from filelock import FileLock

from winsmith.paths import cache_dir


def run_winsmith(*arguments, **options):
    command = [sys.executable, "-m", "winsmith", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, errors="replace", check=False, **options)
    assert done.returncode == 0, f"{arguments}\n{done.stdout}{done.stderr}"
    return done.stdout


@functools.cache
def torch_channel():
    """win-64 torch for Python 3.13, built and verified. Don't change it: copy it."""
    from winsmith import evidence

    channel = cache_dir("tests", "torch")
    with FileLock(channel.with_suffix(".lock")):
        run_winsmith("build", "torch", "--platform", "win-64", "--locked", "--output", channel)
        if any(record.level != "ran" for record in evidence.load_all(channel)):
            run_winsmith("verify", "--output", channel)
    return channel
