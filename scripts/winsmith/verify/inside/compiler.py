"""Writes the bytecode that importing each file would write, and runs none of it.

Usage: compiler.py REQUEST, a JSON file. The work ends as soon as the request's `until` file exists.
"""

import json
import os
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.util import cache_from_source


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        request = json.load(file)
    for source in request["files"]:
        if os.path.exists(request["until"]):
            break
        # The import itself reports a file that doesn't compile, if it ever comes to that file.
        with suppress(Exception):
            if not os.path.exists(cache_from_source(source)):
                SourceFileLoader("", source).get_code("")


if __name__ == "__main__":
    main()
