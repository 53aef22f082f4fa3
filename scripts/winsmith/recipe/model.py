"""Recipes: a rattler-build recipe.yaml, and winsmith's settings under its `extra` key."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import yaml
from packaging.utils import canonicalize_name

from winsmith.base.console import say
from winsmith.base.errors import UsageError
from winsmith.base.files import read_text
from winsmith.base.parsing import load_yaml
from winsmith.base.paths import collection_dirs
from winsmith.base.platforms import PLATFORMS, Platform, parse_platform
from winsmith.base.stored import convert

VARIANTS = ("cpu", "cuda", "xpu")
_SETTINGS = {
    "variants",
    "refuse",
    "route",
    "needs",
    "names",
    "packages",
    "verify",
    "check",
    "export",
}
_PIN = re.compile(r"pin_subpackage\(\W*([\w.-]+)")


# PyYAML lacks the faster loader if it was built without libyaml, as it may be on ARM64 Windows.
class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Keeps `3.10` as it was typed; YAML would make it the number 3.1."""


for _tag in ("float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


@dataclass(frozen=True)
class _Ignored:
    name: str
    platform: str | None = None
    variant: str | None = None


@dataclass(frozen=True)
class Output:
    """One package of a recipe, and how it relates to the pinned wheels."""

    name: str
    wheel: str | None = None
    python: bool = True
    extras: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    vc_runtime: dict[str, str] | None = None
    on_request: bool = False
    platform: str | None = None
    variant: str | None = None
    noarch: bool = False  # from the output's own `build: noarch: python`
    ignore_where: list[_Ignored] = field(default_factory=list)  # the mappings under `ignore`

    def for_target(self, platform: Platform, variant: str) -> "Output":
        here = [e.name for e in self.ignore_where if applies(vars(e), platform, variant)]
        return replace(self, ignore=[*self.ignore, *here], ignore_where=[])


def parse_yaml(text: str, origin: Path) -> dict[str, Any]:
    document = load_yaml(text, origin, _Loader)
    if not isinstance(document, dict):
        raise UsageError(f"{origin} holds no mapping.")
    return document


# One command reads the collection several times, and may write a recipe in between.
_shared_document = cache(parse_yaml)


def sections_of(document: dict[str, Any], origin: Path) -> dict[str, dict[str, Any]]:
    """Each package's part of a recipe.yaml, by name."""
    try:
        return {part["package"]["name"]: part for part in document.get("outputs", [document])}
    except (KeyError, TypeError) as error:
        raise UsageError(f"{origin}: each output needs `package: name:`.") from error


def version_variable(project: str) -> str:
    """The variable that holds a wheel's version in recipe.yaml."""
    return re.sub(r"^(?=\d)|-", "_", project) + "_version"


def texts(node: object) -> Iterator[str]:
    """Every string among the values of a YAML node, at any depth."""
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from texts(child)


def mappings(node: object) -> Iterator[dict[str, Any]]:
    """Every mapping in a YAML node, at any depth, and so in both branches of an `if`."""
    if isinstance(node, dict):
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from mappings(child)


def applies(entry: Mapping[str, Any], platform: Platform, variant: str) -> bool:
    """Whether a setting, which may be limited by `platform` or `variant`, holds for a target."""
    wanted = entry.get("platform")
    return (not wanted or parse_platform(wanted) == platform) and (
        entry.get("variant") in (None, variant)
    )


@dataclass(frozen=True)
class Recipe:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def file(self) -> Path:
        return self.folder / "recipe.yaml"

    @cached_property
    def document(self) -> dict[str, Any]:
        return _shared_document(read_text(self.file), self.file)

    @cached_property
    def settings(self) -> dict[str, Any]:
        extra = self.document.get("extra")
        settings = extra.get("winsmith") if isinstance(extra, dict) else None
        if not isinstance(settings, dict) or not isinstance(settings.get("packages"), dict):
            raise UsageError(f"{self.file} lacks the mapping `extra: winsmith: packages:`.")
        if unknown := settings.keys() - _SETTINGS:
            raise UsageError(
                f"{self.file}: unknown setting {min(map(str, unknown))!r} under `winsmith`. "
                f"Known: {', '.join(sorted(_SETTINGS))}."
            )
        return settings

    @cached_property
    def sections(self) -> dict[str, dict[str, Any]]:
        return sections_of(self.document, self.file)

    @cached_property
    def outputs(self) -> dict[str, Output]:
        packages = self.settings["packages"]
        if odd := packages.keys() ^ self.sections.keys():
            raise UsageError(
                f"{self.file}: {min(map(str, odd))} must stand both among the outputs "
                "and under `extra: winsmith: packages:`."
            )
        outputs = {}
        for name in self.sections:
            place = f"{self.file}: bad setting under `packages: {name}`"
            settings = convert(packages[name] or {}, dict[str, Any], place)
            build = (self.document.get("build") or {}) | (self.sections[name].get("build") or {})
            facts: dict[str, Any] = {"name": name, "noarch": build.get("noarch") == "python"}
            ignored = convert(settings.get("ignore", []), list[str | dict[str, str]], place)
            facts["ignore"] = [entry for entry in ignored if isinstance(entry, str)]
            facts["ignore_where"] = [entry for entry in ignored if isinstance(entry, dict)]
            outputs[name] = convert(settings | facts, Output, place)
        if len({output.noarch for output in outputs.values()}) > 1:
            raise UsageError(f"{self.file}: either every output is `noarch: python`, or none is.")
        return outputs

    @cached_property
    def local_sources(self) -> dict[str, Path]:
        """The files and folders that `source: path:` names, by how the recipe spells them."""
        found = {}
        for part in (self.document, *self.sections.values()):
            for entry in mappings(part.get("source")):
                if isinstance(text := entry.get("path"), str):
                    found[text] = (self.folder / self._with_context(text)).resolve()
                    if not found[text].exists():
                        raise UsageError(f"{self.file}: there is no source at {found[text]}.")
        return found

    def _with_context(self, text: str) -> str:
        for name, value in reversed((self.document.get("context") or {}).items()):
            text = str(value).join(re.split(rf"\$\{{\{{\s*{re.escape(name)}\s*\}}\}}", text))
        if "${{" in text:
            raise UsageError(
                f"{self.file}: the source path {text} must be plain text or use `context` alone, "
                "since its files count towards the package's name."
            )
        return text

    @property
    def noarch(self) -> bool:
        """Whether one build serves every platform and Python."""
        return any(output.noarch for output in self.outputs.values())

    def stated_version(self, project: str) -> str | None:
        """A wheel's version as `context` gives it. A recipe may also leave it to winsmith."""
        version = (self.document.get("context") or {}).get(version_variable(project))
        return None if version is None else str(version)

    @cached_property
    def names(self) -> dict[str, str]:
        """The package of each required project that the plain rule doesn't name rightly."""
        names = convert(self.settings.get("names", {}), dict[str, str], f"{self.file}: `names`")
        return {canonicalize_name(project): name for project, name in names.items()}

    @property
    def variants(self) -> list[str]:
        """The first is the default."""
        return list(self.settings.get("variants", ["cpu"]))

    @property
    def platforms(self) -> list[Platform]:
        return [platform for platform in PLATFORMS if not self.refusal(platform)]

    @property
    def default_route(self) -> str:
        return str(self.settings.get("route", "wheel"))

    @property
    def has_source_route(self) -> bool:
        return (self.folder / "source.toml").is_file()

    def refusal(self, platform: Platform) -> str | None:
        """Why the recipe can't be built for a platform, if it can't."""
        reasons = {parse_platform(k): v for k, v in self.settings.get("refuse", {}).items()}
        return reasons.get(platform)

    def entries(self, setting: str, platform: Platform, variant: str) -> list[dict[str, Any]]:
        """The entries of the list `needs` or `verify` that hold for a target."""
        place = f"{self.file}: `{setting}`"
        entries = convert(self.settings.get(setting, []), list[dict[str, Any]], place)
        return [entry for entry in entries if applies(entry, platform, variant)]

    def with_siblings(self, names: set[str]) -> set[str]:
        """The outputs, and those that they pin with `pin_subpackage`."""
        specs = [spec for name in names for spec in texts(self.sections[name].get("requirements"))]
        pinned = {name for spec in specs for name in _PIN.findall(spec)} & self.sections.keys()
        return names if pinned <= names else self.with_siblings(names | pinned)


def all_recipes() -> dict[str, Recipe]:
    """By name. A recipe in the user's own recipes/ hides winsmith's of the same name."""
    found = {
        file.parent.name: Recipe(file.parent)
        for folder in reversed(collection_dirs("recipes"))
        for file in folder.glob("*/recipe.yaml")
    }
    return dict(sorted(found.items()))


_say_once = cache(say)


def readable_recipes() -> dict[str, Recipe]:
    """A recipe that someone is still writing must not stop work on the others."""
    from winsmith.recipe.pins import load_pins  # which imports this module

    found = {}
    for name, recipe in all_recipes().items():
        try:
            load_pins(recipe)
            if recipe.outputs:
                found[name] = recipe
        except UsageError as error:
            _say_once(f"warning: the recipe {name} is passed over: {error}")
    return found


def find_recipe(name: str) -> Recipe:
    return find_target(name)[0]


def find_target(name: str) -> tuple[Recipe, str | None]:
    """A recipe by its name, or by the name of one of its packages, which is then returned too."""
    recipes = all_recipes()
    if name in recipes:
        return recipes[name], None
    for recipe in recipes.values():
        # A cheap look first, so that an unrelated broken recipe doesn't hide a typing mistake.
        if name in read_text(recipe.file) and name in recipe.sections:
            return recipe, name
    raise UsageError(f"unknown recipe {name!r}. Recipes: {', '.join(recipes)}.")
