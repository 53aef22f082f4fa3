import pytest

from support.tiny_packages import add_package

TIE = "only in its hash"


@pytest.mark.parametrize(
    ("second", "warned"),
    [
        ({"build": "cpu_hbbbbbbbb_0"}, True),
        ({"build": "cpu_hbbbbbbbb_0", "route": "source"}, True),
        ({"build": "cpu_hbbbbbbbb_1"}, False),
        ({"build": "cpu_hbbbbbbbb_0", "version": "1.1"}, False),
        ({"build": "cpu_hbbbbbbbb_0", "python": "3.13"}, False),
        ({"build": "cpu_hbbbbbbbb_0", "variant": "cuda"}, False),
        ({"build": "cpu_hbbbbbbbb_0", "subdir": "win-arm64"}, False),
        ({"build": "xpu_hbbbbbbbb_0"}, False),
    ],
)
def test_a_rebuild_that_solvers_cannot_rank_is_pointed_out(
    publish, output, tmp_path, second, warned
):
    add_package(output, "lib", build="cpu_haaaaaaaa_0", python="3.12")
    assert TIE not in publish().err
    add_package(tmp_path / "later", "lib", **{"python": "3.12"} | second)
    result = publish("--dry-run", source=tmp_path / "later")
    assert (result.code, TIE in result.err) == (0, warned)
    assert ("Raise the recipe's build number" in result.err) == warned


def test_two_such_builds_going_together_are_pointed_out(publish, output):
    add_package(output, "lib", build="haaaaaaaa_0")
    add_package(output, "lib", build="hbbbbbbbb_0")
    assert publish("--dry-run").err.count(TIE) == 1
