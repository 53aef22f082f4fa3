import platform
import shutil
import sys

import pytest

from support import unavailable
from winsmith.runner import debian


@pytest.fixture
def pretend(monkeypatch):
    def machine(**release):
        monkeypatch.setattr(platform, "freedesktop_os_release", lambda: release)
        monkeypatch.setattr(shutil, "which", lambda name: name if name == "apt-get" else None)

    return machine


@pytest.mark.parametrize(
    ("release", "suite"),
    [
        ({"ID": "debian", "VERSION_CODENAME": "bookworm"}, "trixie"),
        ({"ID": "debian", "VERSION_CODENAME": "trixie"}, "trixie"),
        ({"ID": "ubuntu", "UBUNTU_CODENAME": "noble"}, "noble"),
        ({"ID": "linuxmint", "VERSION_CODENAME": "wilma", "UBUNTU_CODENAME": "noble"}, "noble"),
    ],
)
def test_the_suite_follows_the_distribution(pretend, release, suite):
    pretend(**release)
    assert debian.archive().suite == suite


def test_the_distributions_mirror_comes_before_a_vendors():
    targets = """\
bookworm main http://vendor.invalid/
bookworm stable http://other.invalid/
bookworm-security main http://mirror.invalid/security/
bookworm main http://mirror.invalid/debian/
bookworm main http://mirror.invalid/debian/
bookworm-updates main http://mirror.invalid/debian/
./ http://flat.invalid/
"""
    assert debian.mirrors(targets, "bookworm") == ["http://mirror.invalid/debian/"]


def test_without_updates_every_mirror_of_the_suite_is_a_candidate():
    targets = "stable main file:/a/\nnoble main file:/b/\nnoble universe file:/c/\n"
    assert debian.mirrors(targets, "noble") == ["file:/a/", "file:/b/"]


@pytest.mark.integration
@pytest.mark.skipif(sys.platform != "linux", reason="apt is for Linux")
def test_packages_unpack_from_a_new_state_in_an_odd_folder(tmp_path, monkeypatch):
    try:
        debian.archive()
    except debian.AptError as error:
        unavailable(str(error))
    monkeypatch.setenv("WINSMITH_CACHE", str(tmp_path / "my caché"))
    debian.unpack(["libz-mingw-w64"], tmp_path / "root")
    assert list((tmp_path / "root").rglob("zlib1.dll"))
    with pytest.raises(debian.AptError, match="winsmith-no-such-package"):
        debian.unpack(["winsmith-no-such-package"], tmp_path / "root")
