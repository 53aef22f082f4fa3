"""Runs mypy on all source."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# It calls into modules that exist only on Linux.
RUNNER_CHOICE = ROOT / "scripts/winsmith/runner/__init__.py"


def main() -> int:
    runs: list[list[str | Path]] = [[], [*ROOT.glob(".github/*.py")]]
    # Recipes share their module names, so each needs a run of its own.
    for recipe in sorted(ROOT.glob("recipes/*/")):
        runs.append([*recipe.glob("build.py"), *recipe.glob("source.py")])
    # The runs above are for Linux, and pass over the branches for Windows.
    branching = {path for path in ROOT.glob("scripts/**/*.py") if b'"win32"' in path.read_bytes()}
    runs.append(["--platform=win32", "--follow-imports=silent", *branching - {RUNNER_CHOICE}])
    command = [sys.executable, "-m", "mypy", "--no-error-summary"]
    return max(subprocess.call([*command, *arguments], cwd=ROOT) for arguments in runs)


if __name__ == "__main__":
    sys.exit(main())
