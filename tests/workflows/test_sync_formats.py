"""`sync` of each kind of dependency file, on miniatures."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from support.projects import locked
from support.sources import write_project
from support.wheels import make_wheel, serve_index, sha256

pytestmark = pytest.mark.integration
STANDARD = """
[project]
name = "app"
version = "1.0"
dependencies = ["one"]
optional-dependencies.fast = ["two"]
optional-dependencies.all = ["app[fast]"]

[dependency-groups]
dev = ["three"]
"""
POETRY = """
[tool.poetry]
package-mode = false

[tool.poetry.dependencies]
python = "^3.9"
one = "^1.0"
two = {version = "*", optional = true}

[tool.poetry.extras]
fast = ["two"]

[tool.poetry.group.dev.dependencies]
three = "~1.0"
"""


@pytest.fixture(autouse=True)
def three_projects(project):
    return [project.wheel(name) for name in ("one", "two", "three")]


def newer_releases(project):
    for name in ("one", "two", "three"):
        project.wheel(name, "1.5")


def uv(project, *words):
    common = ["--default-index", project.index.url, "--python", sys.executable, "--no-cache"]
    subprocess.run([find_uv_bin(), *words, *common], check=True, capture_output=True)


def test_a_standard_project_with_its_extras_groups_and_entry_points(sync):
    write_project(
        Path(),
        "app",
        pyproject=STANDARD,
        setup="entry_points = '[console_scripts]\\napp = app:main'",
    )
    Path("requirements.txt").write_text("three", "utf-8")
    outcome = sync()
    assert "Using pyproject.toml. This folder also has requirements.txt" in outcome.err
    assert locked() == {"app": "folder", "one": "1.0"}
    assert (outcome.prefix / "Scripts/app.exe").is_file()
    assert b'"editable": true' in (outcome.site / "app-1.0.dist-info/direct_url.json").read_bytes()

    sync(None, "--extra", "all", "--group", "dev")
    assert locked().keys() == {"app", "one", "two", "three"}
    file = Path("pyproject.toml")
    file.write_text(file.read_text("utf-8") + "[tool.ruff]\nline-length = 99\n", "utf-8")
    sync(None, "--locked")
    assert "has no extra 'slow'. It has: fast, all" in sync(None, "--extra", "slow", code=2).err
    sync(None, "--extra", "", "--group", "")
    assert locked().keys() == {"app", "one"}


def test_dependencies_that_only_a_build_can_tell(sync):
    setup = "requires = open('requirements.txt').read().split() + [\"two; extra == 'fast'\"]"
    dynamic = (
        '[project]\nname = "app"\ndynamic = ["version", "dependencies", "optional-dependencies"]'
    )
    write_project(Path(), "app", pyproject=dynamic, setup=setup)
    sync("one", "--extra", "fast")
    assert locked().keys() == {"app", "one", "two"}
    sync("three", "--locked", code=1)
    sync()
    assert locked().keys() == {"app", "two", "three"}


def test_a_project_that_cannot_be_built_fails_until_it_is_mended(sync):
    write_project(Path(), "app", pyproject=STANDARD, setup="open('README.md')")
    assert "README.md" in sync(code=1).err
    assert not Path(".winsmith").exists()
    Path("README.md").touch()
    sync()
    assert locked() == {"app": "folder", "one": "1.0"}


def test_a_linters_pyproject_is_passed_over(sync):
    Path("pyproject.toml").write_text('[project]\nname = "app"\n[tool.ruff]', "utf-8")
    assert "Using requirements.txt\n" in sync("one").err


def test_uv_lock_gives_its_versions(project, sync):
    Path("pyproject.toml").write_text(STANDARD, "utf-8")
    uv(project, "lock")
    newer_releases(project)
    assert "Using uv.lock" in sync(None, "--extra", "fast").err
    assert locked() == {"one": "1.0", "two": "1.0"}


def test_pylock_gives_its_versions(project, sync):
    Path("in.txt").write_text("one\ntwo; sys_platform == 'linux'", "utf-8")
    uv(project, "pip", "compile", "in.txt", "--universal", "-o", "pylock.toml")
    newer_releases(project)
    sync()
    assert locked() == {"one": "1.0"}
    assert "has no group 'dev'" in sync(None, "--group", "dev", code=2).err
    Path("uv.toml").write_text("override-dependencies = ['one>=1']", "utf-8")
    sync(None, "--update")
    assert locked() == {"one": "1.0"}


def test_poetry_with_and_without_its_lock(project, sync, three_projects):
    newer_releases(project)
    project.wheel("one", "2.0")
    Path("pyproject.toml").write_text(POETRY, "utf-8")
    sync(None, "--extra", "fast", "--group", "dev")
    assert locked() == {"one": "1.5", "two": "1.5", "three": "1.0"}

    entries = [
        f'[[package]]\nname = "{wheel.name.partition("-")[0]}"\nversion = "1.0"\n'
        f'files = [{{file = "{wheel.name}", hash = "sha256:{sha256(wheel)}"}}]\n'
        for wheel in three_projects
    ]
    Path("poetry.lock").write_text("".join(entries), "utf-8")
    sync(None, "-r", "poetry.lock")
    assert locked() == {"one": "1.0"}


def test_environment_yml_with_its_pip_section(project, sync):
    project.wheel("app", "1.0", "one", "two")
    project.wheel("one", "2.0")
    project.conda("one")
    text = "channels: [defaults, conda-forge]\n"
    text += "dependencies:\n- python=3.13\n- one\n- pip:\n  - -r more.txt\n"
    Path("environment.yml").write_text(text, "utf-16")
    Path("more.txt").write_text("app", "utf-8")
    assert "terms of service" in sync().err
    assert locked() == {"one": "1.0 conda-forge", "app": "1.0", "two": "1.0"}
    sync(None, "--locked")


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [("pdm.lock", "[metadata]", "PDM's lock"), ("deps.lock", "[[package]]\n" * 99, "TOML")],
)
def test_another_format_gets_one_sentence(sync, name, text, kind):
    Path(name).write_text(text, "utf-8")
    said = sync(None, "-r", name, code=2).err
    assert kind in said and said.count("\n") == 1


def test_uvs_settings_leave_a_locks_versions_alone(project, sync):
    text = STANDARD.replace('["one"]', '["strict"]')
    text += '[tool.uv]\noverride-dependencies = ["one>=1"]\nfind-links = ["wheels"]\n'
    Path("pyproject.toml").write_text(text, "utf-8")
    Path("wheels").mkdir()
    make_wheel(Path("wheels"), "strict", "1.0", "py3-none-any", requires=["one<1"])
    uv(project, "lock")
    # The miniature index, like many a mirror, gives no dates.
    Path("pyproject.toml").write_text(text + 'exclude-newer = "7 days"', "utf-8")
    newer_releases(project)
    sync()
    assert locked() == {"strict": "1.0", "one": "1.0"}


def test_a_uv_lock_that_lacks_a_requirement_is_refused(project, sync):
    Path("pyproject.toml").write_text(STANDARD, "utf-8")
    uv(project, "lock")
    for edit in ('["one", "four"]', '["one>1"]'):
        Path("pyproject.toml").write_text(STANDARD.replace('["one"]', edit), "utf-8")
        assert "uv lock" in sync(code=2).err


@pytest.mark.parametrize("asker", ["app[all]", "plugin"])
def test_a_group_or_a_plugin_may_ask_for_the_projects_own_extra(project, sync, asker):
    project.wheel("plugin", "1.0", "app[fast]")
    setup = "requires = ['one', \"two; extra == 'fast'\"]"
    write_project(Path(), "app", pyproject=STANDARD + f'test = ["{asker}"]\n', setup=setup)
    sync(None, "--group", "test")
    assert locked().keys() - {"plugin"} == {"app", "one", "two"}


def test_a_listed_folder_keeps_its_uv_sources(sync):
    write_project(Path("part"), "part")
    text = STANDARD.replace('["one"]', '["part"]') + '[tool.uv.sources]\npart.path = "part"\n'
    write_project(Path(), "app", pyproject=text, setup="requires = ['part']")
    sync("-e .", "-r", "requirements.txt")
    assert locked() == {"app": "folder", "part": "folder"}


def test_a_build_gets_the_requirements_that_the_user_adds(project, sync):
    project.wheel("tool", files={"forgotten.py": ""})
    project.sdist("old", setup="import forgotten")
    added = '[tool.uv.extra-build-dependencies]\nOld = ["tool"]\n'
    Path("pyproject.toml").write_text(STANDARD.replace('["one"]', '["old"]') + added, "utf-8")
    sync()
    assert locked() == {"old": "1.0"}


def test_a_build_requirement_may_itself_need_building(project, sync, own_cache):
    project.sdist("tool", code="NEEDS = ['one']")
    project.sdist("old", setup="from tool import NEEDS as requires", tools=["tool"])
    sync("old")
    assert locked() == {"old": "1.0", "one": "1.0"}

    project.sdist("tool", "2.0", code="NEEDS = ['two']")
    shutil.rmtree(own_cache)
    assert "other bytes" not in sync(None, "--locked").err


def test_only_binary_holds_for_build_requirements(project, sync):
    project.sdist("tool")
    project.sdist("old", tools=["tool"])
    said = sync("--only-binary tool\nold", code=1).err
    assert "tool has no wheel" in said and "Building tool" not in said


def test_builds_that_need_each_other_are_refused(project, sync):
    project.sdist("hen", tools=["egg"])
    project.sdist("egg", tools=["hen"])
    assert "needs what can't be had" in sync("hen\negg", code=1).err


def test_a_file_may_include_others_by_their_address(project, sync, tmp_path):
    newer_releases(project)
    with serve_index(tmp_path / "lists", login="me:marked-secret") as lists:
        (lists.folder / "base.txt").write_text("two\n-c limits.txt", "utf-16")
        (lists.folder / "limits.txt").write_text("one<1.5", "utf-8")
        place = lists.url.replace("//", "//me:marked-secret@").removesuffix("simple") + "files"
        outcome = sync(f"one\n-r {place}/base.txt")
        assert locked() == {"one": "1.0", "two": "1.5"}
        missing = sync(f"-c {place}/absent.txt", code=1).err
    assert "absent.txt" in missing and "404" in missing
    assert "marked-secret" not in outcome.err + missing


def test_a_workspaces_bare_root_asks_for_a_lock(sync):
    Path("pyproject.toml").write_text(WORKSPACE, "utf-8")
    assert "Run `uv lock`" in sync(code=2).err


def test_poetrys_table_counts_where_the_project_table_lists_nothing(sync):
    Path("pyproject.toml").write_text('[project]\nname = "app"\n' + POETRY, "utf-8")
    sync()
    assert locked() == {"one": "1.0"}


def test_environment_yml_is_read_as_conda_reads_it(sync):
    write_project(Path(), "app")
    Path("ci").mkdir()
    file = Path("ci/environment.yml")
    file.write_text("channels:\ndependencies:\n- pip: one\n- pip:\n  - -e ..\n", "utf-8")
    sync(None, "-r", file)
    assert locked() == {"one": "1.0", "app": "folder"}


WORKSPACE = """
[tool.uv]
workspace.members = ["part", "sibling"]
sources.part.workspace = true
sources.sibling.workspace = true
"""


def test_a_workspaces_lock_holds_in_a_members_folder_too(project, sync, monkeypatch):
    Path("pyproject.toml").write_text(STANDARD.replace('["one"]', '["part"]') + WORKSPACE, "utf-8")
    for name, need in (("part", "sibling"), ("sibling", "one")):
        about = f'[project]\nname = "{name}"\nversion = "1.0"\ndependencies = ["{need}"]\n'
        write_project(Path(name), name, pyproject=about, setup=f"requires = ['{need}']")
    uv(project, "lock")
    newer_releases(project)
    expected = {"part": "folder", "sibling": "folder", "one": "1.0"}
    outcome = sync()
    assert (outcome.site / "part.pth").is_file()
    assert outcome.err.count("Building part") == 1
    assert locked() == expected
    monkeypatch.chdir("part")
    sync()
    assert locked() == expected


def test_an_unpacked_sdist_keeps_its_version(sync):
    setup = "version = os.environ.get('SETUPTOOLS_SCM_PRETEND_VERSION', version)"
    write_project(Path(), "app", "2.0", setup=setup)
    Path("PKG-INFO").write_text("Name: app\nVersion: 2.0\n", "utf-8")
    assert (sync("-e .").site / "app-2.0.dist-info").is_dir()


def test_pylock_with_a_file_and_a_folder(project, sync):
    shutil.copy(project.wheel("near"), ".")
    write_project(Path("lib"), "lib", pyproject='[project]\nname = "lib"\nversion = "1.0"\n')
    Path("in.txt").write_text("./near-1.0-py3-none-any.whl\n./lib", "utf-8")
    uv(project, "pip", "compile", "in.txt", "--universal", "-o", "pylock.toml")
    sync()
    assert locked() == {"near": "1.0", "lib": "folder"}
