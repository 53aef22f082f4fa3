"""The proof of an environment fails for a broken project, and never for a sound one."""

import json
import shutil
from types import SimpleNamespace

import pytest

from support import linker, windows
from winsmith.base.platforms import WIN_64
from winsmith.check import Report
from winsmith.check.finding import Finding
from winsmith.formats.modules import top_level_modules
from winsmith.runner import BrokenRunnerError, Completed, RunnerUnavailableError
from winsmith.verify import proof
from winsmith.verify.imports import Importer, Job
from winsmith.verify.projects import installed_projects

BROKEN = "raise RuntimeError('broken')"
GIVES_UP = "try: import absent\nexcept ImportError: raise SystemExit('install it')"


def write(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)


def install(prefix, name, files, requires=(), info=None):
    lines = [f"Name: {name}", "Version: 1", *(f"Requires-Dist: {each}" for each in requires)]
    record = "".join(f"{path},,\n" for path in files)
    info = {"METADATA": "\n".join(lines), "RECORD": record, **(info or {})}
    folder = f"{name.replace('-', '_')}-1.dist-info"
    write(prefix / "Lib/site-packages", files | {f"{folder}/{k}": v for k, v in info.items()})


def editable(source):
    return {"direct_url.json": json.dumps({"url": source.as_uri(), "dir_info": {"editable": True}})}


def main_modules(prefix, name="demo"):
    return installed_projects(prefix, {name})[name].main_modules()


@pytest.fixture
def prefix(tmp_path):
    windows.runner(WIN_64)
    ignore = shutil.ignore_patterns("*.pdb", "include", "site-packages")
    return shutil.copytree(windows.python_prefix(WIN_64), tmp_path / "p", ignore=ignore)


def test_top_level_modules_look_through_namespaces_and_leave_out_strays():
    paths = ["a/__init__.py", "a/b.py", "space/c/__init__.py", "space/c/d.pyd", "e.cp313-win.pyd"]
    paths += ["tests/__init__.py", "setup.py", "a.libs/f.py", "g.pyi", "h.conf.py", "__init__.py"]
    assert top_level_modules(paths) == ["a", "e", "space.c"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["demo/__init__.py", "utils/__init__.py", "run.py"], ["demo"]),
        (["de/mo/__init__.py", "de/_mo/__init__.py", "de/other/__init__.py"], ["de.mo"]),
        (["other/__init__.py", "_other/__init__.py", "run.py", "x/y/__init__.py"], ["other"]),
        (["one.py", "setup.py", "examples/two.py"], ["one"]),
        (["demo-stubs/__init__.pyi", "../../Scripts/demo.py"], []),
    ],
)
def test_the_main_modules_of_a_wheel(tmp_path, files, expected):
    install(tmp_path, "demo", dict.fromkeys(files, ""))
    assert main_modules(tmp_path) == expected


def test_a_project_without_a_record_is_found_by_its_name(tmp_path):
    install(tmp_path, "demo", {"demo/__init__.py": "", "other.py": ""}, info={"RECORD": ""})
    assert main_modules(tmp_path) == ["demo"]


@pytest.mark.parametrize("hook", ["{source}", "import demo_finder"])
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["train.py", "models/__init__.py", "tests/__init__.py"], ["models"]),
        (["train.py", "demo.py"], ["demo"]),
        (["train.py", "vendored/tool/__init__.py"], []),
    ],
)
def test_the_scripts_of_an_editable_project_are_not_imported(tmp_path, hook, files, expected):
    source = tmp_path / "my source"
    write(source, dict.fromkeys(files, ""))
    recorded = {"demo.pth": hook.format(source=source), "demo_finder.py": ""}
    install(tmp_path, "demo", recorded, info=editable(source))
    assert main_modules(tmp_path) == expected


def test_without_a_runner_the_imports_are_not_run(tmp_path, monkeypatch, capsys):
    def refuse(platform):
        raise RunnerUnavailableError("no Wine")

    monkeypatch.setattr(proof, "runner_for", refuse)
    install(tmp_path, "demo", {"demo.py": BROKEN})
    result = proof.prove(tmp_path, WIN_64, ["demo"])
    proof.report(result)
    assert (result.failed, result.runner) == (False, None)
    assert capsys.readouterr().err.split() == ["not", "run", "demo", "no", "Wine"]


def test_a_broken_runner_is_an_error(tmp_path, monkeypatch):
    def fail(platform):
        raise BrokenRunnerError("Wine doesn't start")

    monkeypatch.setattr(proof, "runner_for", fail)
    with pytest.raises(BrokenRunnerError, match="--no-verify"):
        proof.prove(tmp_path, WIN_64, ["demo"])


@pytest.mark.parametrize(
    "done",
    [
        Completed(0, "", "", timed_out=False),
        Completed(1, "", "", timed_out=True),
        Completed(1, "", "wine: Call to unimplemented function ntdll.dll.F, aborting", False),
    ],
)
def test_a_python_that_never_starts_fails_every_import(tmp_path, done):
    runner = SimpleNamespace(name="Wine", path=str, run=lambda *_, **__: done)
    importer = Importer(runner, tmp_path, None, tmp_path / "empty", 1)
    results = list(importer.run([Job("one"), Job("two")]))
    assert [each.result for each in results] == ["failed", "failed"]
    assert "Python didn't start on Wine" in results[0].cause


def test_a_clash_that_fails_no_import_is_a_warning(capsys):
    clash = Finding("file-clash", "error", "a.py", "is also in two", "one", "Install only one.")
    proof.report(proof.Proof({}, Report([clash]), "Wine"))
    assert capsys.readouterr().err.startswith("warning: file-clash in one")


@pytest.mark.integration
def test_a_broken_project_fails_and_hides_no_other(prefix):
    sources = {"first": "import sys; sys.spoiled = 1", "broken": BROKEN}
    sources["touchy"] = "import sys; assert not hasattr(sys, 'spoiled')"
    for name, source in sources.items():
        install(prefix, name, {f"{name}.py": source})
    result = proof.prove(prefix, WIN_64, ["broken", "first", "touchy"])
    assert [each.result for each in result.imports.values()] == ["failed", "passed", "passed"]
    assert "RuntimeError: broken" in result.imports["broken"].cause
    assert result.failed


@pytest.mark.integration
def test_a_corrupt_module_fails_though_no_import_comes_to_it(prefix, capsys):
    install(prefix, "indirect", {"indirect/__init__.py": "", "indirect/core.pyd": "garbage"})
    result = proof.prove(prefix, WIN_64, [])
    proof.report(result)
    assert result.failed
    assert "error: corrupt-binary" in capsys.readouterr().err


@pytest.mark.slow
def test_each_kind_of_import_gets_its_result(prefix, tmp_path):
    def module(name, **imports):
        dlls = {f"{dll}.dll": ["f"] for dll in imports}
        return linker.dll(tmp_path / "m.pyd", exports=[f"PyInit_{name}"], imports=dlls).read_bytes()

    cases = {
        "crash": ("import ctypes; ctypes.CDLL('ucrtbase').abort()", "failed", "ended with code"),
        "unix": ("import fcntl", "failed", "No module named 'fcntl'"),
        "dated": ("import audioop", "failed", "Try --python 3.12"),
        "thread": ("import threading as t; t.Thread(target=t.Event().wait).start()", "passed", ""),
        "arguments": ("import argparse; argparse.ArgumentParser().parse_args()", "passed", ""),
        "streams": ("import os, sys; sys.stderr.close(); os.chdir('/')", "passed", ""),
        "hang": ("import time; time.sleep(999)", "failed", "within 20 seconds"),
        "asks": ("input()", "not run", "keyboard"),
        "exits": ("raise SystemExit(2)", "not run", "as a program"),
        "gives_up": (GIVES_UP, "failed", "No module named 'absent'"),
        "variable": ("import os; os.environ['DEMO_KEY']", "not run", "DEMO_KEY"),
        "settings": ("open('settings.ini')", "not run", "settings.ini"),
        "starts": ("import subprocess; subprocess.run(['absent'])", "not run", "program absent"),
        "plots": ("import some_plots", "not run", "some-plots, which only an extra"),
    }
    for name, (source, _, _) in cases.items():
        install(prefix, name, {f"{name}.py": source}, ["some-plots; extra == 'plot'"])
    install(prefix, "lacks", {"lacks.pyd": module("lacks", absent=1)})
    cases["lacks"] = (None, "failed", "absent.dll")
    install(prefix, "gpu", {"gpu.pyd": module("gpu", nvcuda=1)})
    cases["gpu"] = (None, "not run", "nvcuda.dll")
    install(prefix, "dialogs", {"dialogs.pyd": module("dialogs", mfc140u=1)})
    under_wine = windows.runner(WIN_64).name != "Windows"
    cases |= {"dialogs": (None, "not run", "mfc140u.dll")} if under_wine else {}
    opens = "import ctypes; ctypes.CDLL({})".format
    install(prefix, "binding", {"binding.py": opens("'player-2.0'")})
    cases["binding"] = (None, "not run" if under_wine else "failed", "player-2.0")
    install(prefix, "forgot", {"forgot.py": opens("__file__ + '.dll'")})
    install(prefix, "astray", {"astray.py": opens("'own.dll'"), "astray.libs/own.dll": ""})
    cases |= {"forgot": (None, "failed", "forgot.py.dll"), "astray": (None, "failed", "own.dll")}
    install(prefix, "lazy", {"lazy/__init__.py": "", "lazy/c.pyd": module("c", nvcuda=1)})
    cases["lazy"] = (None, "not run", "import lazy works, but import lazy.c")
    install(prefix, "hollow", {"hollow/__init__.py": "", "hollow/h.pyd": module("h", nowhere=1)})
    cases["hollow"] = (None, "failed", "nowhere.dll")
    install(prefix, "video", {"video.pyd": module("video", **{"avcodec-61": 1})})
    cases["video"] = (None, "failed", "Missing: FFmpeg (avcodec-61.dll)")
    install(prefix, "mixed", {"good/__init__.py": "", "stray/__init__.py": BROKEN})
    cases["mixed"] = (None, "not run", "import good works, but import stray fails")
    write(tmp_path / "source", {"own/__init__.py": BROKEN, "train.py": ""})
    path = windows.runner(WIN_64).path(tmp_path / "source")
    install(prefix, "own", {"own.pth": path}, info=editable(tmp_path / "source"))
    cases["own"] = (None, "failed", "RuntimeError: broken")

    result = proof.prove(prefix, WIN_64, list(cases), timeout=20)

    for name, (_, expected, cause) in cases.items():
        assert result.imports[name].result == expected, result.imports[name]
        assert cause in result.imports[name].cause
