import re

import pytest

from support import readme
from support.wheels import make_wheel, small_dll
from winsmith.base.platforms import parse_platform
from winsmith.build import rattler_build
from winsmith.build.stage import stage
from winsmith.formats.wheel import Wheel
from winsmith.recipe.inputs import Input
from winsmith.recipe.model import Recipe
from winsmith.recipe.pins import load_pins
from winsmith.recipe.target import make_target


def test_the_evidence_table_has_a_cell_for_each_target():
    assert readme.cells().keys() == set(readme.shipped_targets())


def test_links_lead_somewhere():
    for page in (*readme.ROOT.glob("*.md"), *readme.ROOT.glob("docs/*.md")):
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


@pytest.mark.integration
@pytest.mark.parametrize(
    ("name", "variant", "subdir"), sorted({target[:3] for target in readme.shipped_targets()})
)
def test_every_target_renders(tmp_path, name, variant, subdir):
    recipe, platform = Recipe(readme.ROOT / "recipes" / name), parse_platform(subdir)
    packages = [None, *(o.name for o in recipe.outputs.values() if o.on_request)]
    target = make_target(recipe, platform, variant=variant, packages=packages)
    files = {f"torch/lib/torch_{variant}.dll": small_dll(platform)}
    files["torch/version.py"] = "cuda = '13.4'"
    tag = f"py3-none-{platform.wheel_tag}"
    wheels = {
        p: Wheel(make_wheel(tmp_path, p, "13.4.0", tag, files=files)) for p in target.projects
    }
    others = {
        p: make_wheel(tmp_path, p, "13.4.0", tag) for p in load_pins(recipe).keys() - wheels.keys()
    }
    paths = others | {project: wheel.path for project, wheel in wheels.items()}
    inputs = {project: Input(path.name, "", path) for project, path in paths.items()}
    stage(target, inputs, wheels, "0123abcd", tmp_path / "r")
    rendered = rattler_build.render(tmp_path / "r", platform, tmp_path / "o")
    names = sorted(output["recipe"]["package"]["name"] for output in rendered)
    assert names == sorted(output.name for output in target.outputs)


def test_the_architecture_names_every_folder_and_only_real_files():
    text = (readme.ROOT / "docs/architecture.md").read_text("utf-8")
    package = readme.ROOT / "scripts/winsmith"
    folders = [path.name for path in package.iterdir() if path.is_dir() and path.name[0] != "_"]
    assert [name for name in folders if f"`{name}/`" not in text] == []
    text += (readme.ROOT / "CONTRIBUTING.md").read_text("utf-8")
    files = re.findall(r"`((?!scripts)\w+/[\w/]+\.py)`", text)
    assert files and [file for file in files if not (package / file).is_file()] == []
