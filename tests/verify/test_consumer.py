from types import SimpleNamespace

from winsmith.base.platforms import WIN_64
from winsmith.verify.consumer import run_consumer


def test_a_mirror_without_cmake_is_no_fault_of_the_package(tmp_path, own_cache):
    site = SimpleNamespace(prefix=tmp_path, work=tmp_path, platform=WIN_64)
    (step,) = run_consumer(tmp_path, site, tmp_path / "log")
    assert step.result == "not run" and "the base channel lacks cmake" in step.detail
