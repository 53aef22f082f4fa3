"""What a recipe's source.py imports."""

from winsmith.doctor import Needs
from winsmith.errors import UsageError
from winsmith.files import read_text
from winsmith.platforms import WIN_64, WIN_ARM64
from winsmith.source.build import Build
from winsmith.source.request import Request
from winsmith.source.wheels import bundle_dlls, pack
from winsmith.toolchain.sdks import find_arm_pl, find_oneapi

__all__ = [
    "WIN_64",
    "WIN_ARM64",
    "Build",
    "Needs",
    "Request",
    "UsageError",
    "bundle_dlls",
    "find_arm_pl",
    "find_oneapi",
    "pack",
    "read_text",
]
