"""From a requirements.txt to a running program, with the newest real wheels.

test_team_guide.py does it for a smaller set.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import stand_ins, windows
from support.built import run_winsmith
from support.wheels import serve_index
from winsmith.base.cache import cached_folder
from winsmith.base.platforms import WIN_64, WIN_ARM64
from winsmith.environments.lock.lockfile import read_lock
from winsmith.pypi.download import fetch_url
from winsmith.recipe.model import find_recipe

PROGRAMS = Path(__file__).with_name("programs")
TEN = """torch torchvision torchaudio transformers tokenizers safetensors onnxruntime pillow
scipy pandas"""
MODEL = {
    "sentence-transformers/all-MiniLM-L6-v2": (
        *("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"),
    ),
    "Xenova/all-MiniLM-L6-v2": ("onnx/model_quantized.onnx",),
}


def model_folder():
    def fill(folder):
        for repository, files in MODEL.items():
            for file in files:
                url = f"https://huggingface.co/{repository}/resolve/main/{file}"
                shutil.copy(fetch_url(url, Path(file).name, None)[0], folder)

    return cached_folder("tests", "all-MiniLM-L6-v2", fill)


def create_on_substitutes(*arguments, cwd):
    """They lack most of Python's libraries and part of the C++ runtime, so `check` must object."""
    command = [sys.executable, "-m", "winsmith", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, errors="replace", check=False)
    assert set(re.findall(r"(?m)^error: (.*)", done.stderr)) == {
        "missing-dll in onnxruntime",
        "missing-dll in python",
        "train fails the check for win-arm64. The lock is kept.",
    }
    return done.stdout


def create_and_run(folder, requirements, platform, *command):
    (folder / "requirements.txt").write_text("\n".join(requirements.split()), "utf-8")
    target = ("--platform", platform)
    channels = [word for each in windows.extra_channels(platform) for word in ("--channel", each)]
    create = ("env", "create", "train", "-r", "requirements.txt", *target, *channels)
    table = (create_on_substitutes if channels else run_winsmith)(*create, cwd=folder)
    run = ("run", "train", *target, "--timeout", 900, "--", "python", *command)
    return table, run_winsmith(*run, cwd=folder)


@pytest.mark.slow
def test_ten_packages_run_a_model(tmp_path):
    model = windows.runner(WIN_64).path(model_folder())
    shutil.copy(PROGRAMS / "embed_with_torch.py", tmp_path / "train.py")
    table, printed = create_and_run(tmp_path, TEN, WIN_64, "train.py", model)
    assert "recipe torch (cpu)" in table
    assert int(re.search(r"transformers (\d+)", printed)[1]) >= 5


@pytest.mark.slow
def test_four_packages_run_a_model_on_arm64(tmp_path):
    model = windows.runner(WIN_ARM64).path(model_folder())
    shutil.copy(PROGRAMS / "embed_with_onnx.py", tmp_path / "train.py")
    four = "onnxruntime tokenizers==1.* safetensors pillow"
    _, printed = create_and_run(tmp_path, four, WIN_ARM64, "train.py", model)
    assert printed.split()[-1] == "win-arm64"


@pytest.mark.slow
def test_a_miniature_cuda_torch_gets_the_real_runtime_that_it_pins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The first build records a hash, and a miniature's must stay out of the checkout.
    shutil.copytree(find_recipe("torch").folder, tmp_path / "recipes/torch")
    monkeypatch.setitem(stand_ins._REQUIRES, "cuda", ["cuda-toolkit[cudart]==13.4.2"])
    (tmp_path / "requirements.txt").write_text("torch==2.16.0+cu134", "utf-8")
    with serve_index(tmp_path / "vendor") as vendor:
        monkeypatch.setenv("WINSMITH_INDEX_PYTORCH_CU134", vendor.url)
        stand_ins.torch_wheel(vendor.folder, tmp_path / "scratch", WIN_64, "3.13", "cuda")
        create = ("env", "create", "gpu", "-r", "requirements.txt", "--platform", "win-64")
        table = run_winsmith(*create, cwd=tmp_path)
    assert "recipe torch (cuda)" in table and "recipe cuda-toolkit" in table
    solution = read_lock(tmp_path / "envs/gpu/winsmith.lock")["win-64"]
    locked = {package.name: package.filename for package in solution.packages}
    assert "-cuda134_" in locked["pytorch"]
    wheels = {each.project: each.file for each in solution.provenance.conversions}
    assert wheels["cuda-toolkit"].startswith("cuda_toolkit-13.4.2-")
    assert locked["cuda-cudart"].startswith("cuda-cudart-13.4.92-")  # as that release requires
    assert "cuda-pathfinder" in locked and "libcublas" not in locked
