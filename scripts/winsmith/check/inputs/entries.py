"""The files of an input, before they are given to packages."""

import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple

from winsmith.check.inputs.archives import Member
from winsmith.check.inputs.contents import inspect
from winsmith.check.inputs.limits import Budget
from winsmith.check.model import Content, Package

_VARIANT = re.compile(r"(?<![a-z0-9])(?:(cpu|xpu|cuda)|cu(?:da)?(\d\d)\d?)(?![a-z0-9])")
_MAX_LINK_DEPTH = 8


class Entry(NamedTuple):
    name: str
    content: Content
    digest: object  # equal for equal bytes, or None if unknown


def read_entries(members: Iterable[Member], budget: Budget) -> list[Entry]:
    seen = [(member, inspect(member, budget) if not member.link_to else None) for member in members]
    named = {member.name: (member, content) for member, content in seen}
    entries = []
    for member, content in seen:
        target = member
        for _ in range(_MAX_LINK_DEPTH):
            if not content:
                target, content = named.get(posixpath.normpath(target.link_to), (target, None))
        digest = None if target.on_disk or not content else (target.size, target.crc)
        entries.append(Entry(member.name, content or Content(), digest))
    return entries


def apply_label(package: Package, label: str) -> None:
    """Take the variant from a build string such as `cuda134_py313`, or a local version `cu134`."""
    if found := _VARIANT.search(label.lower()):
        package.variant, package.cuda_major = found[1] or "cuda", found[2] or ""
    package.debug = "debug" in re.split(r"[^a-z]+", label.lower())
