"""`add`, `build` and `pin` for what has no wheel on an index. No compiler is needed here."""

import shutil
from pathlib import Path

import pytest

from support.sources import write_project
from support.wheels import conda_files, sha256
from winsmith.channel import evidence

pytestmark = pytest.mark.integration  # rattler-build may have to be fetched
WIN_64_WHEEL = "cp313-cp313-win_amd64"
PATCH = "--- a/src/acme.py\n+++ b/src/acme.py\n@@ -1 +1 @@\n-old\n+new\n"


@pytest.fixture
def passes(project, winsmith):
    def run(*arguments):
        outcome = winsmith(*arguments)
        assert outcome.code == 0, outcome.err
        return outcome

    return run


def pins():
    return Path("recipes/acme/pins.toml").read_text("utf-8")


def module():
    (record,) = evidence.load_all(Path("output"))
    files = conda_files(Path("output", record.file))
    return record.route, next(text for name, text in files.items() if name.endswith("/acme.py"))


def test_a_project_with_only_an_sdist_is_pinned_by_its_hash_and_patched(project, passes):
    project.wheel("acme", "0.9")
    sdist = project.sdist("acme", "1.0", code="old\n")
    project.sdist("acme", "2.0rc1")
    passes("add", "acme")
    assert f'"{sdist.name}" = "{sha256(sdist)}"' in pins()
    Path("recipes/acme/a.patch").write_text(PATCH, "utf-8")
    patched = pins().replace("index =", 'patches = ["a.patch"]\nindex =')
    Path("recipes/acme/pins.toml").write_text(patched, "utf-8")
    passes("build", "acme", "--locked")
    assert module() == ("source", b"new\n")

    newer = project.sdist("acme", "1.1", code="old\n")
    assert "acme==1.1" in passes("pin", "acme", "--outdated").out
    passes("pin", "acme", "latest")
    assert sha256(newer) in pins() and sdist.name not in pins() and "a.patch" in pins()
    assert '"1.1"' in Path("recipes/acme/recipe.yaml").read_text("utf-8")


def test_sync_builds_as_the_users_recipe_says(project, passes, monkeypatch):
    setup = 'assert os.environ.get("NEEDED") or os.environ.get("LENIENT")'
    project.sdist("acme", "1.0", setup)
    monkeypatch.setenv("LENIENT", "1")
    passes("add", "acme")
    monkeypatch.delenv("LENIENT")
    text = pins().replace("index =", 'variables = { NEEDED = "1" }\nindex =')
    Path("recipes/acme/pins.toml").write_text(text, "utf-8")
    Path("requirements.txt").write_text("acme", "utf-8")
    assert "Building acme 1.0" in passes("sync").err


def test_the_sdist_serves_the_platform_with_no_wheel_and_moves_with_the_pin(project, passes):
    for version in ("1.0", "1.1"):
        project.wheel("acme", version, tag=WIN_64_WHEEL)
        project.sdist("acme", version)
    assert "no wheel for win-arm64, so it is compiled" in passes("add", "acme==1.0").err
    assert "refuse" not in Path("recipes/acme/recipe.yaml").read_text("utf-8")
    assert "up to date" in passes("pin", "acme").err
    passes("pin", "acme", "latest")
    assert "acme-1.1.tar.gz" in pins() and "1.0" not in pins()


def test_from_source_records_the_sdists_hash_unless_locked(project, passes, winsmith):
    project.wheel("acme", "1.0")
    sdist = project.sdist("acme", "1.0", code="from_source = True\n")
    passes("add", "acme")
    assert "--locked" in winsmith("build", "acme", "--from", "source", "--locked").err
    passes("build", "acme", "--from", "source")
    assert sha256(sdist) in pins() and module() == ("source", b"from_source = True\n")


def test_a_broken_sdist_gives_way_to_an_older_wheel(project, passes):
    project.wheel("acme", "0.9")
    project.sdist("acme", "1.0", "raise RuntimeError('no good')")
    assert "no good" in passes("add", "acme").err
    assert 'version = "0.9"' in pins()


def test_a_folder_is_built_as_it_is_now(passes):
    folder = write_project(Path("lib"), "acme", code="one\n")
    passes("add", "./lib")
    assert 'source = "../../lib"' in pins()
    write_project(folder, "acme", "1.1", code="three\n")
    passes("pin", "acme")
    passes("build", "acme")
    assert 'version = "1.1"' in pins() and module() == ("source", b"three\n")


@pytest.mark.parametrize("kind", ["wheel", "sdist"])
def test_a_file_that_has_changed_is_refused_until_it_is_pinned(kind, project, passes, winsmith):
    file = Path(shutil.move(getattr(project, kind)("acme"), Path.cwd()))
    passes("add", file.name)
    changed = project.wheel("acme", "1.0", "six") if kind == "wheel" else None
    shutil.move(changed or project.sdist("acme", code="other"), file)
    project.wheel("six")
    refused = winsmith("build", "acme")
    assert refused.code and sha256(file) in refused.err
    passes("pin", "acme")
    passes("build", "acme")


def test_a_path_that_is_not_there_is_named(project, winsmith):
    assert "there is no file or folder ./lib" in winsmith("add", "./lib").err
