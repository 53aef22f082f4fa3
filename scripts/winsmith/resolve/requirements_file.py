"""Looks through a requirements.txt, and rewrites it only if uv couldn't take it as it is."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urljoin

from packaging.utils import canonicalize_name

from winsmith.base.addresses import (
    VARIABLE,
    expand_variables,
    folder_of,
    split_credentials,
    with_credentials,
)
from winsmith.base.errors import UsageError
from winsmith.base.files import read_text
from winsmith.base.parallel import joined
from winsmith.base.redact import redact
from winsmith.pypi import settings
from winsmith.pypi.uv_settings import address_of
from winsmith.resolve.dependencies import Dependencies

DEEPEST_INCLUDE = 100
# A vendor's build of a version, such as 2.5.1+cu121.
VENDORS_BUILD = re.compile(r"(?<=\d)\+(cpu|cu\d+|xpu)\b")
_HASH = re.compile(r"(?:\s--hash[=\s]+|[#&](?=sha\d+=))(\w+)[:=]([0-9A-Fa-f]*)")
_BUILD_SETTING = re.compile(r"\s(?:--config-settings[=\s]|-C)\s*[\"']?([^\s=]+)=([^\s\"']*)[\"']?")
_EDITABLE = re.compile(r"(-e\s*|--editable[=\s]\s*)?(.*)")
_NAMED = re.compile(r"(?P<name>[\w.-]+)\s*(?:\[[^\]]*\])?\s*(?:@\s*|(?=[<>=!~;(]|--|$))")
_PLACE = re.compile(r"(.+?)((?:\[[\w\s,.-]*\])?(?:\s*;.*|\s+--.*)?)")
_OPTION = re.compile(r"(--[\w-]+|-\w)=?(.*)")
_PLACE_OPTION = re.compile(
    r"""\s+(?:-[if]|--(?:extra-)?index-url|--find-links|--trusted-host)[=\s]\s*(?:".*?"|'.*?'|\S+)"""
)
_SHORT = {"-r": "--requirement", "-c": "--constraint", "-i": "--index-url", "-f": "--find-links"}
_FLAGS = ("--pre", "--no-index", "--prefer-binary", "--require-hashes")
_LEFT_TO_UV = ("--no-binary", "--prefer-binary", "--trusted-host", "--use-feature")
_ARCHIVES = (".whl", ".zip", ".tar.gz", ".tgz", ".tar.bz2")
_File = Path | str  # the latter is an address, without its credentials


def read_requirements(path: Path, found: Dependencies, *, drops_builds: bool = False) -> None:
    """With `drops_builds`, a version such as 2.5.1+cu121 stands for any build of 2.5.1."""
    reader = _Reader(found, Path(), drops_builds)
    reader.read_file(path, reader.requirements, ())
    reader.finish(None if reader.is_rewritten else path)


def read_lines(text: str, path: Path, found: Dependencies, *, drops_builds: bool = False) -> None:
    """Lines inside another file. Their relative paths start at that file's folder."""
    reader = _Reader(found, path.parent, drops_builds)
    reader.read_text(text, path, reader.requirements, ())
    reader.finish(None)


class _Reader:
    """Gathers the lines of a file and of all that it includes, in the forms that uv takes."""

    def __init__(self, found: Dependencies, start: Path, drops_builds: bool) -> None:
        self.found, self.start, self.drops_builds = found, start, drops_builds
        self.requirements: list[str] = []
        self.constraints: list[str] = []
        self.is_rewritten = False
        self._seen: set[tuple[_File, bool]] = set()
        self._faults: list[UsageError] = []

    def finish(self, original: Path | None) -> None:
        if self._faults:
            raise joined(self._faults)
        if original:
            self.found.arguments.append(str(original.absolute()))
        else:
            self.found.requirements += self.requirements
            self.found.constraints += self.constraints

    def read_file(self, file: _File, into: list[str], above: tuple[_File, ...]) -> None:
        same = file.resolve() if isinstance(file, Path) else file
        if same in above:
            raise UsageError(f"{file} includes itself.")
        if len(above) > DEEPEST_INCLUDE:
            raise UsageError(f"{file} lies more than {DEEPEST_INCLUDE} includes deep.")
        if (same, into is self.requirements) in self._seen:
            self.is_rewritten = True
            return
        self._seen.add((same, into is self.requirements))
        if isinstance(file, Path):
            self.found.files.append(file)
            text, data = read_text(file), file.read_bytes()
            self.is_rewritten |= data.replace(b"\r\n", b"\n") != text.encode()
        else:
            from winsmith.pypi.index import read_text_at  # slow to import

            text, self.is_rewritten = read_text_at(file), True
        self.read_text(text, file, into, (*above, same))

    def read_text(self, text: str, file: _File, into: list[str], above: tuple[_File, ...]) -> None:
        for number, written in _logical_lines(text):
            self.found.variables.update(VARIABLE.findall(written))
            line = expand_variables(written)
            self.is_rewritten |= line != written  # uv fills in only those in addresses
            if not line.startswith("-") or line.startswith(("-e", "--editable")):
                into.append(self._requirement(_PLACE_OPTION.sub("", line)))
                options = list(_trailing_options(line))
                self.is_rewritten |= bool(options)
            else:
                options = list(_options(line))
                self.is_rewritten |= len(options) > 1 or "\\" in line
            for name, value in options:
                if name in ("--requirement", "--constraint") and value:
                    kind = self.constraints if name == "--constraint" else self.requirements
                    self.read_file(_included(file, value), kind, above)
                elif (option := self._option(name, value, file)) is not None:
                    self.requirements.append(option)
                else:
                    asked = redact(f"{name} {value}".strip())
                    self._faults.append(
                        UsageError(f"{file}, line {number}: winsmith can't follow `{asked}`.")
                    )

    def _requirement(self, line: str) -> str:
        parts = _EDITABLE.fullmatch(_BUILD_SETTING.sub("", line))
        assert parts
        editable, text = parts[1] or "", parts[2]
        named = _NAMED.match(text)
        if named and (editable or named["name"].endswith(_ARCHIVES)) and "@" not in named[0]:
            named = None
        head = named[0] if named and not named["name"].startswith(".") else ""
        name: str = canonicalize_name(named["name"]) if named and head else ""
        if not head or "@" in head:
            text, file_name = self._located(head, text.removeprefix(head))
            local = re.fullmatch(r".*?@\s*(file://[^\s#]+)\S*", text)
            if name and local and (path := folder_of(local[1])) and not path.exists():
                self.found.missing_files.add(name)
            name = name or file_name
        elif self.drops_builds and VENDORS_BUILD.search(text):
            text = _HASH.sub("", VENDORS_BUILD.sub("", text))
        self.is_rewritten |= editable + text != line
        for algorithm, digest in _HASH.findall(text):
            self.found.hashes.setdefault(name, set()).add(f"{algorithm}:{digest.lower()}")
        if settings_of_build := dict(_BUILD_SETTING.findall(line)):
            self.found.build_settings[name] = settings_of_build
        return editable + text

    def _located(self, head: str, text: str) -> tuple[str, str]:
        """A requirement that gives a path or an address, and the name of the file there."""
        parts = _PLACE.fullmatch(text)
        place, rest = parts.groups() if parts else (text, "")
        if "://" in place:
            # Its password is kept in memory, for git and for downloads.
            split_credentials(place.removeprefix("git+").partition("#")[0])
        elif "\\" in place or place[:1] in "\"'" or self.start != Path():
            path = place.removeprefix("file:").strip("\"'").replace("\\", "/")
            place = Path(self.start, path.partition("#egg=")[0]).resolve().as_uri()
        file_name = unquote(re.split(r"[?#]", place)[0].rpartition("/")[2])
        return head + place + rest, file_name

    def _option(self, name: str, value: str, file: _File) -> str | None:
        """The line for uv, which may be empty. None for an option that can't be followed."""
        found = self.found
        if name in ("--index-url", "--extra-index-url", "--find-links") and value:
            return self._place(name, value, file)
        if name == "--no-index":
            found.indexes.no_index = True
        elif name == "--require-hashes":
            found.requires_hashes = True
        elif name == "--pre":
            found.arguments.append("--prerelease=allow")
        elif name == "--only-binary" and value:
            found.only_binary += value.split(",")
        elif name not in _LEFT_TO_UV:
            return None
        return f"{name} {value}".strip()

    def _place(self, name: str, value: str, file: _File) -> str:
        # As in pip, a folder beside the file comes before one in the current folder.
        is_beside = isinstance(file, Path) and (file.parent / value).exists()
        address = address_of(value, Path(file).parent if is_beside else self.start)
        if name == "--find-links":
            moved = address
            self.found.indexes.links.append(address)
        else:
            moved = address if settings.is_vendors(address) else settings.placed(address)
            if not self.found.add_index(moved, is_main=name == "--index-url"):
                self.is_rewritten = True
                return ""
        self.is_rewritten |= moved != address
        return f"{name} {with_credentials(moved)}"


def _included(by: _File, name: str) -> _File:
    """A name starts beside the file that holds it."""
    if isinstance(by, str) or name.lower().startswith(("http://", "https://")):
        return split_credentials(urljoin(by, name) if isinstance(by, str) else name)
    return by.parent / ((name.startswith("file:") and folder_of(name)) or name)


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Joined at `\\`, and without comments."""
    first, whole = 0, ""
    for number, line in enumerate([*text.split("\n"), ""], 1):
        first = first if whole else number
        line = re.sub(r"(^|\s)#.*", "", line).rstrip()
        whole += line.removesuffix("\\")
        if not line.endswith("\\"):
            if whole.strip():
                yield first, whole.strip()
            whole = ""


def _options(line: str) -> Iterator[tuple[str, str]]:
    """A line may hold several, such as `--pre --extra-index-url URL`."""
    try:
        words = iter(shlex.split(line.replace("\\", "/")))
    except ValueError:  # a quote that isn't closed
        words = iter(line.split())
    for word in words:
        option = _OPTION.fullmatch(word)
        if not option:
            yield word, ""
            continue
        name = _SHORT.get(option[1], option[1])
        yield name, option[2] or ("" if name in _FLAGS else next(words, ""))


def _trailing_options(requirement: str) -> Iterator[tuple[str, str]]:
    """As in `torch --index-url URL`, which pip ignores and uv refuses.

    Ignoring it could let a public package replace a private one. It can't be meant as the only
    index of the other lines, so it counts as an extra one.
    """
    for name, value in _options("".join(_PLACE_OPTION.findall(requirement))):
        yield "--extra-index-url" if name == "--index-url" else name, value
