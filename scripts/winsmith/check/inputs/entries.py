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
    entries, links = [], {}
    for member in members:
        budget.keep_name(member.name)
        if member.link_to:
            budget.keep_name(member.link_to)
            links[member.name] = posixpath.normpath(member.link_to)
        else:
            content = inspect(member, budget)
            entries.append(Entry(member.name, content, member.finish()))
    named = {entry.name: entry for entry in entries} if links else {}
    for name, target in links.items():
        for _ in range(_MAX_LINK_DEPTH):
            target = links.get(target, target)
        entries.append(named.get(target, Entry("", Content(), None))._replace(name=name))
    return entries


def apply_label(package: Package, label: str) -> None:
    """Take the variant from a build string such as `cuda134_py313`, or a local version `cu134`."""
    if found := _VARIANT.search(label.lower()):
        package.variant, package.cuda_major = found[1] or "cuda", found[2] or ""
    package.debug = "debug" in re.split(r"[^a-z]+", label.lower())
