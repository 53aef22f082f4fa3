"""Runs a smoke script's test_* functions. The target's Python runs this file, without winsmith.

Usage: harness.py SCRIPT RESULTS [--stand-in]. RESULTS is rewritten around each test, so that a
crash is laid at the right test and a second run goes on from the next one.
"""

import json
import runpy
import sys
import traceback
from pathlib import Path
from unittest import SkipTest


def main(script: str, results_file: str, *flags: str) -> None:
    path = Path(results_file)
    results = json.loads(path.read_text("utf-8")) if path.exists() else {}
    namespace = runpy.run_path(script)
    tests = {name: test for name, test in namespace.items() if name.startswith("test_")}

    def record(name: str, result: str, detail: str = "") -> None:
        results[name] = [result, detail]
        path.write_text(json.dumps(results), "utf-8")

    for name in tests:
        results.setdefault(name, ["pending", ""])
    for name, test in tests.items():
        if results[name][0] != "pending":
            continue
        record(name, "running")
        try:
            if "--stand-in" in flags and name not in namespace.get("REHEARSAL", ()):
                raise SkipTest("the package is a stand-in")
            test()
        except SkipTest as reason:
            record(name, "not run", str(reason))
        except Exception:
            record(name, "failed", traceback.format_exc(limit=-3).strip())
        else:
            record(name, "passed")


if __name__ == "__main__":
    main(*sys.argv[1:])
