"""Runs mypy on all source. Recipes share their module names, so each needs a run of its own."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def main() -> int:
    groups: list[list[Path]] = [[], sorted(ROOT.glob(".github/*.py"))]
    for recipe in sorted(ROOT.glob("recipes/*/")):
        groups.append([*recipe.glob("build.py"), *recipe.glob("source.py")])
    command = [sys.executable, "-m", "mypy", "--no-error-summary"]
    return max(subprocess.call([*command, *files], cwd=ROOT) for files in groups)


if __name__ == "__main__":
    sys.exit(main())
