"""What `sync` chooses for a project that it meets for the first time, and what it advises."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.projects import locked
from support.tiny_packages import add_package, index_folder
from support.wheels import make_wheel, serve_index, sha256
from winsmith.base.files import write_text
from winsmith.base.paths import own_folder
from winsmith.base.platforms import WIN_64
from winsmith.environments.manifest.model import read_manifest
from winsmith.workflows.project import hints

pytestmark = pytest.mark.integration
LINUX = "py3-none-manylinux2014_x86_64"
FAILS = "sys.exit('error: no compiler')"


def environment():
    return read_manifest((own_folder("envs") / "default").resolve())


def options_in(said):
    return said.partition("run it again with: ")[2].partition("\n")[0].split()


def variables_in(prefix):
    return json.loads((prefix / "etc/conda/env_vars.d/zz-winsmith.json").read_text("utf-8"))


def test_the_newest_python_with_wheels_is_taken_before_any_build_and_stays(project, sync):
    for python in ("3.10", "3.11", "3.12"):
        project.python(python)
    project.sdist("old", setup=FAILS)
    for tag in ("cp310", "cp311"):
        project.wheel("old", tag=f"{tag}-{tag}-win_amd64")
    project.wheel("plot", "1.0")
    project.index.json_api = True
    newer = project.wheel("plot", "2.0", tag="cp313-cp313-win_amd64")
    project.index.requires_python[newer.name] = ">=3.13"
    first = sync("old==1.0\nplot")
    assert "warning" not in first.err
    assert "Taking Python 3.11, since 3.13 has no wheel of old 1.0" in first.err
    assert "Building" not in first.err and "Python 3.11.1" in first.out
    project.wheel("pure")
    assert "Python 3.11.1" in sync("pure").out


def test_a_python_that_the_project_fixes_is_kept_and_another_advised(project, sync):
    project.python("3.12")
    project.wheel("old", tag="cp312-cp312-win_amd64")
    Path(".python-version").write_text("3.13", "utf-8")
    assert options_in(sync("old==1.0", code=1).err) == ["--python", "3.12"]


def test_a_file_frozen_on_linux_gets_one_error_whose_options_work(project, sync):
    project.wheel("nccl", tag=LINUX)
    project.wheel("deep", tag=LINUX)
    project.wheel("loop", tag=LINUX)
    project.sdist("loop", setup=FAILS)
    for minor in range(12):
        project.wheel("user", f"1.{minor}", "deep")
    text = "nccl==1.0\nloop==1.0\nuser\n"
    said = sync(text + "six @ file:///croot/six_1/work\n", code=1).err
    error = said.partition("error: the requirements")[2]
    assert "deep, which user needs, has no wheel for Windows" in error
    assert "The lines for six name files" in error and 'sys_platform != "win32"' in error
    assert len(error.splitlines()) == 7
    sync(text, *options_in(said))
    assert locked() == {"user": "1.11"}
    sync(None, "--locked")
    assert "uv says" in sync("user", "--exclude", "", "--verbose", code=1).err


def test_a_vendors_build_and_a_project_with_a_recipe_are_pointed_to(project, sync):
    project.wheel("native", "2.5.1")
    project.wheel("triton", "3.1.0", tag=LINUX)
    said = sync("native==2.5.1+cu121\ntriton==3.1.0", code=1).err
    assert "--extra-index-url https://download.pytorch.org/whl/cu121" in said
    assert "takes triton-windows" in said and options_in(said) == ["--exclude", "triton"]


def test_the_build_of_torch_is_said(project, sync):
    project.wheel("torch", "2.5.1", tag="cp313-cp313-win_amd64")
    project.wheel("torchvision", "0.20.1", "torch", tag="cp313-cp313-win_amd64")
    said = sync("torchvision").err
    assert "torch 2.5.1 is the cpu build. For a GPU, pass --variant cuda or --variant xpu." in said
    assert said.count("is the cpu build") == 1


def test_the_advised_date_brings_back_what_the_pins_were_made_with(project, sync, monkeypatch):
    project.python("3.11")
    project.wheel("setuptools")
    project.index.json_api = True
    for day, wheel in {
        "2024-03-01": project.wheel("hub", tag="cp311-cp311-win_amd64"),
        "2024-08-09": project.wheel("app", "4.41", "hub"),
        "2025-10-01": project.wheel("hub", "2.0"),
    }.items():
        project.index.uploaded[wheel.name] = day
    sync("app==4.41")

    def advice(cause="ImportError"):
        return "".join(hints.after_failed_imports(environment(), WIN_64, [cause]))

    assert not advice("Python 3.11 was the last to have distutils. Try --python 3.11.")
    assert advice().endswith("winsmith sync --exclude-newer 2024-08-09")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2024-09-02T12:00:00")
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    for words in (["init", "-q"], ["add", "requirements.txt"], ["commit", "-qm", "Pin"]):
        subprocess.run([*git, *words], check=True, env=os.environ)
    assert advice().endswith("--exclude-newer 2024-09-02")
    assert "Python 3.11" in sync(None, "--exclude-newer", "2024-09-02").out
    assert locked() == {"app": "4.41", "hub": "1.0", "setuptools": "1.0"}
    sync(None, "--locked")


def test_an_export_from_linux_with_its_variables(project, sync):
    for name in ("zlib", "blas"):
        add_package(project.base, name, "1.0", subdir="win-64")
    index_folder(project.base)
    specs = ["python=3.13.1=h4612cfd_0_cpython", "zlib=1.0=h5eee18b_0", "blas=1.0=mkl"]
    specs += ["ld_impl_linux-64=2.38=h1181459_1", "_libgcc_mutex=0.1=main", {"pip": ["nccl"]}]
    project.wheel("nccl", tag=LINUX)
    file = {"dependencies": specs, "variables": {"MODE": "a & b"}, "prefix": "/home/me"}
    Path("environment.yml").write_text(json.dumps(file), "utf-8")
    said = sync(code=1).err
    assert "for this platform: ld_impl_linux-64, _libgcc_mutex.\n" in said
    assert "other versions or builds of these: blas (1.0).\n" in said
    options = options_in(said)
    assert options[1::2] == ["blas", "ld_impl_linux-64", "_libgcc_mutex", "nccl"]
    assert variables_in(sync(None, *options).prefix) == {"MODE": "a & b"}
    assert locked() == {"zlib": "1.0 conda-forge"}
    Path("environment.yml").write_text(json.dumps(file | {"variables": {"A": "pa$s"}}), "utf-8")
    assert "the value of A" in sync(code=2).err
    Path("environment.yml").write_text(json.dumps(file | {"variables": {}}), "utf-8")
    assert not list(sync().prefix.glob("etc/conda/env_vars.d/*"))


def test_a_pipfile_keeps_its_locks_versions_hashes_and_sources(project, sync, tmp_path):
    project.python("3.12")
    app = project.wheel("app", "1.0", "colours; sys_platform == 'win32'")
    for name in ("app", "colours", "ours", "tester"):
        project.wheel(name, "2.0")
    with serve_index(tmp_path / "private") as private:
        make_wheel(private.folder, "ours", "1.0", "py3-none-any")
        Path("Pipfile").write_text(
            f"[[source]]\nname = 'main'\nurl = '{project.index.url}'\n"
            f"[[source]]\nname = 'team'\nurl = '{private.url}'\n"
            "[packages]\napp = '*'\nours = {version = '*', index = 'team'}\n"
            "epoll = {version = '*', sys_platform = \"== 'linux'\"}\n"
            "[dev-packages]\ntester = '*'\n[requires]\npython_version = '3.12'\n",
            "utf-8",
        )
        entries = {"app": {"version": "==1.0", "hashes": [f"sha256:{sha256(app)}"]}}
        entries["ours"] = {"version": "==1.0", "index": "team"}
        Path("Pipfile.lock").write_text(json.dumps({"default": entries}), "utf-8")
        assert "Python 3.12" in sync().out
        assert locked() == {"app": "1.0", "colours": "2.0", "ours": "1.0"}
        assert "`winsmith sync --group dev`" in hints.for_missing_program(environment(), "tester")
        assert not hints.for_missing_program(environment(), "test")
        assert "it lacks tester" in sync(None, "--group", "dev", code=2).err
        assert "Pipfile.lock decides" in sync(None, "--update-package", "app").err
        entries["app"]["hashes"] = ["sha256:" + "0" * 64]
        Path("Pipfile.lock").write_text(json.dumps({"default": entries}), "utf-8")
        assert "not among the hashes" in sync(code=1).err


def test_a_pixi_workspace_with_its_targets_features_and_lock(project, sync):
    for version in ("1.0", "2.0"):
        project.conda("one", version)
        project.wheel("app", version, "one")
    project.conda("tester")
    Path("pixi.toml").write_text(
        "[workspace]\nchannels = ['conda-forge']\nplatforms = ['linux-64', 'win-64']\n"
        "[dependencies]\npython = '3.13.*'\n[target.win.dependencies]\none = '*'\n"
        "[target.linux.dependencies]\ngcc = '*'\n[pypi-dependencies]\napp = '*'\n"
        "[feature.dev.dependencies]\ntester = '*'\n[activation.env]\nMODE = 'prod'\n",
        "utf-8",
    )
    one = next(project.base.glob("noarch/one-1.0-*")).as_uri()
    app = f"{project.index.url}app-1.0-py3-none-any.whl"
    packages = [{"conda": one}, {"pypi": app}]
    default = {"channels": [{"url": project.base.as_uri()}], "packages": {"win-64": packages}}
    record = {"name": "one", "version": "1.0", "build": "0", "subdir": "noarch"}
    details = [packages[0] | record, packages[1] | {"name": "app", "version": "1.0"}]
    lock = {"version": 6, "environments": {"default": default}, "packages": details}
    Path("pixi.lock").write_text(json.dumps(lock), "utf-8")
    assert variables_in(sync().prefix) == {"MODE": "prod"}
    assert locked() == {"one": "1.0 conda-forge", "app": "1.0"}
    assert "pixi.lock has no environment" in sync(None, "--group", "dev").err
    assert "tester" in locked()


def test_a_project_whose_recipe_is_unreadable_does_not_arrive_as_its_wheel(project, sync):
    for name in ("patched", "other"):
        project.wheel(name)
    Path("recipes/patched").mkdir(parents=True)
    Path("recipes/patched/recipe.yaml").write_text("package: [", "utf-8")
    sync("other")
    assert "which can't be read" in sync("patched", code=2).err


def test_a_workspace_with_only_named_environments_offers_them(project, sync):
    project.wheel("app", "1.0", "hub==1.0")
    for version in ("1.0", "2.0"):
        project.wheel("hub", version)
    Path("pixi.toml").write_text(
        "[workspace]\nchannels = ['conda-forge']\n"
        "platforms = [{ name = 'new', platform = 'linux-64', glibc = '2.34' }, 'win-64']\n"
        "[feature.asr.pypi-dependencies]\napp = '*'\n"
        "[feature.asr.pypi-options.dependency-overrides]\nhub = '==2.0'\n"
        "[feature.cpu.dependencies]\npython = '3.13.*'\n"
        "[feature.rocm]\nplatforms = ['new']\n[environments]\n"
        "main = { features = ['asr', 'cpu'], no-default-feature = true }\namd = ['asr', 'rocm']\n",
        "utf-8",
    )
    offered = sync(code=2).err.partition("one of:\n")[2].splitlines()
    assert offered == ["  --group asr --group cpu  (its environment main)"]
    sync(None, "--group", "asr", "--group", "cpu")
    assert locked() == {"app": "1.0", "hub": "2.0"}


def test_files_with_other_names_are_offered(project, sync):
    project.wheel("app")
    for name in ("requirements_cu124.txt", "my envs/environment-cpu.yml", ".tox/requirements.txt"):
        write_text(Path(name), "app\n")
    offered = sync(code=2).err.partition("one of:\n")[2].splitlines()
    assert offered == ["  -r requirements_cu124.txt", '  -r "my envs/environment-cpu.yml"']
    sync(None, *offered[0].split())
    assert locked() == {"app": "1.0"}


def test_a_source_whose_marker_names_an_extra(project, sync, tmp_path):
    project.wheel("native", "2.0")
    with serve_index(tmp_path / "private") as private:
        make_wheel(private.folder, "native", "1.0", "py3-none-any")
        Path("pyproject.toml").write_text(
            "[project]\nname = 'app'\nversion = '1'\ndependencies = ['native']\n"
            "optional-dependencies = { cuda = ['native'], rocm = ['native'] }\n[tool.uv.sources]\n"
            "native = { index = 'gpu', marker = \"extra == 'cuda' and extra != 'rocm'\" }\n"
            f"[[tool.uv.index]]\nname = 'gpu'\nurl = '{private.url}'\nexplicit = true\n",
            "utf-8",
        )
        sync()
        assert locked() == {"native": "2.0"}
        sync(None, "--extra", "cuda")
        assert locked() == {"native": "1.0"}


def test_a_version_that_no_index_has_is_not_said_to_lack_a_wheel(project, sync):
    for version in ("0.9", "1.0.post1", "2.0"):
        project.wheel("certs", version)
    said = sync("certs==1.0", code=1).err
    assert "certs==1.0 is on no index. This target has wheels of 0.9 to 2.0." in said
    assert options_in(said) == ["--exclude", "certs"]
    assert "a version that has a wheel: `certs==1.0.post1`." in said


def test_pins_that_contradict_each_other_get_lines_that_work(project, sync):
    for name in ("bidi", "fonts"):
        for version in ("1.0", "2.0"):
            project.wheel(name, version)
    project.wheel("shaper", "1.0", "bidi>=2")
    project.wheel("drawer", "1.0", "fonts<2")
    said = sync("shaper==1.0\nbidi==1.0\ndrawer\nfonts==2.0", code=1).err
    edits = re.findall("`(.*?)`", said.splitlines()[-1])
    assert sorted(edits) == ["bidi>=2", "fonts<2"]
    sync("\n".join(["shaper==1.0", "drawer", *edits]))
    project.wheel("rival", "1.0", "bidi<2")
    assert "In place of" not in sync("shaper\nrival", code=1).err


def test_a_line_that_uv_refuses_is_quoted_though_the_file_was_rewritten(project, sync):
    said = sync("\ufeffsix\nidna==3 --no-deps\n", code=2).err
    assert "the line `idna==3 --no-deps`" in said and "requirements.txt:" not in said
