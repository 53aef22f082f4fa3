"""The recipes that are made from wheels on PyPI: really built, checked and run."""

import contextlib
import os
import sys
from pathlib import Path

import pytest

from support import readme
from support.collection import build, large_libraries, verify
from support.tiny_packages import add_package, index_folder
from support.wheels import conda_files, conda_json
from winsmith.base.paths import cache_dir
from winsmith.base.platforms import PLATFORMS, WIN_64, WIN_ARM64
from winsmith.channel import evidence
from winsmith.conda import prefix
from winsmith.formats.wheel import VC_RUNTIME

integration, slow = pytest.mark.integration, pytest.mark.slow
RECIPES = ("cuda-bindings", "cuda-toolkit", "tvm", "ml_dtypes", "numpy", "cmake", "ninja")
RECIPES += ("pillow", "triton")
NEED_TORCH = ("the interpreter gives right values", "inductors kernel helpers accept this triton")
# TVM, and anything large under QEMU, takes minutes.
IN_CI = {WIN_64: ("cuda-bindings", "cuda-toolkit"), WIN_ARM64: ("ninja",)}
TARGETS = [
    pytest.param(
        recipe, platform, marks=integration if recipe in IN_CI[platform] else slow,
        id=f"{recipe}-{platform}",
    )
    for platform in PLATFORMS
    for recipe in RECIPES
    if (recipe, platform) != ("numpy", WIN_64)
]  # fmt: skip


def package(channel, name, platform=WIN_64):
    (found,) = (channel / platform.subdir).glob(f"{name}-[0-9]*.conda")
    return found


@pytest.mark.parametrize(("recipe", "platform"), TARGETS)
def test_a_recipe_runs(recipe, platform):
    pathfinder = ["cuda-bindings"] if recipe == "cuda-toolkit" else []
    channel = build(platform, recipe, *pathfinder)

    # test_torch_companions.py has Triton with torch.
    rows, records = verify(channel, recipe, platform, may_skip=NEED_TORCH)

    readme.confirm(rows)
    for record in records:
        listed = conda_json(channel / record.file, "paths")["paths"]
        assert not [path["_path"] for path in listed if VC_RUNTIME.search(path["_path"])]
        if platform == WIN_ARM64 and sys.platform != "win32":
            assert "base channel: arm64-substitutes" in record.notes
            assert any(note.startswith("shim: ") for note in record.notes)


@slow
@pytest.mark.parametrize("platform", PLATFORMS, ids=str)
def test_the_large_cuda_libraries_run(platform):
    channel = large_libraries(platform, "cuda-libraries", "cuda-bindings")
    _, records = verify(channel, "cuda-toolkit", platform)
    assert {"libcublas", "cudnn", "cuda-cupti"} <= {record.package.name for record in records}


@integration
def test_the_sidecar_is_alone_and_pinned_to_its_core():
    channel = build(WIN_64, "tvm")
    sidecar, core = package(channel, "tvm-tirx-cuda"), conda_json(package(channel, "tvm-tirx"))
    files = [path for path in conda_files(sidecar) if "/test-files/" not in path]
    assert [Path(path).name for path in files] == ["tvm_runtime_cuda.dll"]
    pins = [spec.replace("==", "") for spec in conda_json(sidecar)["depends"]]
    assert f"tvm-tirx {core['version']} {core['build']}" in pins


@integration
def test_the_toolkit_has_conda_forges_layout_and_no_large_library():
    channel = build(WIN_64, "cuda-toolkit")
    paths = {path["_path"] for path in conda_json(package(channel, "cuda-nvrtc"), "paths")["paths"]}
    assert {"Library/include/nvrtc.h", "Library/lib/x64/nvrtc.lib"} < paths
    assert {path.rpartition("/")[0] for path in paths if ".dll" in path} == {"Library/bin"}
    assert not list(channel.glob("*/libcublas-*"))


@pytest.fixture
def finer_packages(tmp_path):
    """Miniatures of conda-forge's CUDA packages, which our copy of it lacks, and of their users."""
    headers = ["cuda-cudart-static_win-64", "cuda-cccl_win-64"]
    for name in (*headers, "cuda-nvcc-tools", "cuda-nvrtc-dev"):
        add_package(tmp_path, name, "13.4.92")
    add_package(tmp_path, "cuda-cudart-dev_win-64", "13.4.92", depends=headers, subdir="noarch")
    add_package(tmp_path, "cupy", depends=["cuda-cudart-dev_win-64", "cuda-nvrtc"])
    add_package(tmp_path, "cudnn", "9.26.1.1", depends=["libcudnn 9.26.1.1 h0000000_0"])
    index_folder(tmp_path)
    return tmp_path


@integration
def test_cupy_gets_our_headers_and_other_owners_of_our_files_are_refused(finer_packages):
    channels = [build(WIN_64, "cuda-toolkit"), finer_packages, "conda-forge"]
    solved = prefix.solve(["cuda-toolkit", "cupy"], channels, WIN_64)
    assert [r.name.normalized for r in solved if "-h0000000_0" in r.file_name] == ["cupy"]
    for name in (
        "cuda-cccl_win-64",
        "cuda-cudart-static_win-64",
        "cuda-nvcc-tools",
        "cuda-nvrtc-dev",
    ):
        with pytest.raises(prefix.UnsolvableError):
            prefix.solve(["cuda-toolkit", name], channels, WIN_64)


@slow
def test_cudnn_solves_with_our_libcudnn(finer_packages):
    channels = [large_libraries(WIN_64, "libcudnn"), finer_packages, "conda-forge"]
    assert "libcudnn" in {r.name.normalized for r in prefix.solve(["cudnn"], channels, WIN_64)}


@slow
def test_intels_runtime_runs_and_leaves_cpu_environments_as_they_were():
    channel = large_libraries(WIN_64, "intel-runtime", "onemkl-sycl")

    rows, records = verify(channel, "intel-runtime", WIN_64)

    readme.confirm(rows)
    needs_python = [
        record.package.name
        for record in records
        if any(spec.startswith("python") for spec in conda_json(channel / record.file)["depends"])
    ]
    assert needs_python == ["pyzes"]
    with_ours, without = (
        sorted(r.file_name for r in prefix.solve(["numpy", "python 3.13.*"], channels, WIN_64))
        for channels in ([channel, "conda-forge"], ["conda-forge"])
    )
    assert with_ours == without and any(name.startswith("mkl-") for name in without)


def hashes(channel):
    return {record.file: record.sha256 for record in evidence.load_all(channel)}


@slow
@pytest.mark.skipif(sys.platform != "linux", reason="the classic builders are locked for Linux")
@pytest.mark.parametrize("builder", ["conda-build", "boa"])
def test_every_builder_makes_the_same_bytes(builder, tmp_path):
    recipes = ("cuda-bindings", "tvm", "cuda-toolkit")
    expected = hashes(build(WIN_64, *recipes))
    made = hashes(build(WIN_64, *recipes, "--builder", builder, channel=tmp_path))
    assert len(made) == 22 and made.items() <= expected.items()


@slow
def test_another_cache_and_time_zone_make_the_same_bytes(tmp_path, monkeypatch):
    recipes = [recipe for recipe in RECIPES if recipe != "numpy"]
    expected = hashes(build(WIN_64, *recipes))
    cache = tmp_path / "autre caché"
    for wheel in cache_dir("downloads").glob("*/*.whl"):
        copy = cache / wheel.relative_to(cache_dir())
        copy.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(OSError):  # On another disk, it is downloaded again.
            os.link(wheel, copy)
    monkeypatch.setenv("WINSMITH_CACHE", str(cache))
    monkeypatch.setenv("TZ", "Pacific/Kiritimati")

    made = hashes(build(WIN_64, *recipes, channel=tmp_path / "output"))

    assert made == {file: sha for file, sha in expected.items() if file.startswith("win-64/")}
