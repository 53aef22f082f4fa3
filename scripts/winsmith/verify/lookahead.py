"""Compiles, on the spare cores, the modules that an import will soon come to.

Most of a first import is compiling bytecode, which Python does on one core. The helpers start at
the far end of the import's likely path, and so meet it on the way. A wrong guess costs only time.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import resolve_name
from pathlib import Path

from winsmith.base.cache import work_folder
from winsmith.base.files import write_text
from winsmith.base.parallel import threads
from winsmith.formats.wheel import SITE_PACKAGES
from winsmith.runner import Runner

_COMPILER = Path(__file__).with_name("inside") / "compiler.py"
_SECONDS = 1800
_MOST_HELPERS = 3
_MODULES_WORTH_A_HELPER = 100
# Parsing the modules properly would take as long as compiling them.
_IMPORT = re.compile(r"\n *(?:from ([.\w]+) )?import (\([^)]*|.*)")
_NOT_RUN_ON_IMPORT = re.compile(
    r"\n(?:def |class |async |if .*(?:TYPE_CHECKING|__main__)).*(?:\n(?![\w@]).*)*"
)


@contextmanager
def compiling_ahead(runner: Runner, prefix: Path, modules: Sequence[str]) -> Iterator[None]:
    """Helps whatever imports `modules` with the prefix's Python during the block."""
    spare = min((os.cpu_count() or 1) - 1, _MOST_HELPERS)
    with work_folder() as work, threads(spare + 1) as pool:
        finished = work / "finished"

        def help_with(files: list[str], request: Path) -> None:
            write_text(request, json.dumps({"files": files, "until": runner.path(finished)}))
            options = ["-I", "-S", "-W", "ignore"]
            runner.run([prefix / "python.exe", *options, _COMPILER, request], timeout=_SECONDS)

        def start_helpers() -> None:
            sources = _uncompiled(likely_sources(prefix / SITE_PACKAGES, modules))
            files = [runner.path(each) for each in reversed(sources)]
            count = 0 if finished.exists() else min(spare, len(files) // _MODULES_WORTH_A_HELPER)
            for number in range(count):
                pool.submit(help_with, files[number::count], work / f"{number}.json")

        starting = pool.submit(start_helpers)
        try:
            yield
        finally:
            finished.touch()
        starting.result()


def likely_sources(site: Path, modules: Sequence[str]) -> list[Path]:
    """The files that importing `modules` would probably run, in that order."""
    found: dict[str, str] = {}
    waiting = list(reversed(modules))
    while waiting:
        module = waiting.pop()
        parent = module.rpartition(".")[0]
        if module in found:
            continue
        if parent and parent not in found:
            waiting += [module, parent]
            continue
        stem = os.path.join(site, *module.split("."))
        places = [os.path.join(stem, "__init__.py"), f"{stem}.py"]
        found[module] = file = next(filter(os.path.isfile, places), "")
        if file:
            waiting += reversed(_imports_in(Path(file), module if file == places[0] else parent))
    return [Path(file) for file in found.values() if file]


def _imports_in(file: Path, package: str) -> list[str]:
    """The modules that a file's top level names, and other names that may be modules."""
    found: list[str] = []
    text = _NOT_RUN_ON_IMPORT.sub("", "\n" + file.read_text("utf-8", "replace"))
    for origin, listed in _IMPORT.findall(text):
        names = re.findall(r"\w[\w.]*", re.sub(r"#.*| as \w+", "", listed))
        with suppress(ImportError):  # a relative import that leads out of the package
            base = resolve_name(origin, package)
            found += [base, *(f"{base}.{name}" for name in names)] if base else names
    return found


def _uncompiled(sources: list[Path]) -> list[Path]:
    compiled = {
        (folder, bytecode.name.partition(".")[0])
        for folder in {source.parent for source in sources}
        for bytecode in folder.glob("__pycache__/*.pyc")
    }
    return [source for source in sources if (source.parent, source.stem) not in compiled]
