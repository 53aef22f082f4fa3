"""One entry of a recipe's `verify` list: solve, install, check and run."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import canonicalize_name
from rattler import RepoDataRecord

from winsmith.base.cache import work_folder
from winsmith.base.console import say
from winsmith.base.errors import WinsmithError
from winsmith.base.stored import convert
from winsmith.channel.evidence import Evidence, Installed, Result, Step
from winsmith.check import check_paths
from winsmith.check.report import render
from winsmith.conda import prefix as prefixes
from winsmith.conda.integrity import owners
from winsmith.recipe.model import Recipe
from winsmith.runner import RunnerUnavailableError, runner_for
from winsmith.verify.bytecode import BytecodeStore
from winsmith.verify.consumer import build_against, run_consumer
from winsmith.verify.import_step import ImportSession
from winsmith.verify.loading import loaded_packages, unloaded_extensions
from winsmith.verify.lookahead import compiling_ahead
from winsmith.verify.projects import installed_projects
from winsmith.verify.script import ScriptSession
from winsmith.verify.site import Site
from winsmith.verify.solving import Sources, solve


@dataclass(frozen=True)
class Imports:
    skip: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Scenario:
    name: str
    install: list[str]
    optional: list[str] = field(default_factory=list)
    imports: bool | Imports = False
    script: str | None = None
    cmake: str | None = None
    libraries: str | None = None
    note: str | None = None
    platform: str | None = None
    variant: str | None = None

    @property
    def specs(self) -> list[str]:
        return [*self.install, "python"] if self.script or self.imports else self.install


@dataclass(frozen=True)
class Verifier:
    """What all scenarios of one command share."""

    sources: Sources
    timeout: float
    bytecode: BytecodeStore


@dataclass
class Outcome:
    scenario: Scenario
    covers: set[str]  # the files of this build that the outcome speaks for
    installed: list[Installed] = field(default_factory=list)
    check: Result = "not run"
    warnings: int = 0
    runner: str | None = None
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    loaded: set[str] = field(default_factory=set)  # names of packages
    unloaded_extensions: dict[str, int] = field(default_factory=dict)  # by package's name
    recipe_files: set[str] = field(default_factory=set)


def scenarios(recipe: Recipe, build: Sequence[Evidence], sources: Sources) -> list[Scenario]:
    """Those whose packages were built."""
    entries = recipe.entries("verify", sources.platform_of(build[0]), build[0].variant)
    listed = convert(entries, list[Scenario], f"{recipe.file}: bad entry under `verify`")
    absent = recipe.outputs.keys() - {record.package.name for record in build}
    return [scenario for scenario in listed if absent.isdisjoint(scenario.install)]


def play(
    scenario: Scenario, recipe: Recipe, build: Sequence[Evidence], verifier: Verifier
) -> Outcome:
    sources = verifier.sources
    platform = sources.platform_of(build[0])
    try:
        records = solve(scenario.specs, scenario.optional, build, sources)
    except prefixes.UnsolvableError as error:
        return _not_installed(scenario, build, str(error))
    installed = [_installed(record, sources.output) for record in records]
    hashes = {package.file: package.sha256 for package in installed}
    present = [record for record in build if record.file in hashes]
    if not present:
        built = ", ".join(record.package.name for record in build)
        return _not_installed(scenario, build, f"its `install` brings in none of {built}")
    if stale := [record.file for record in present if hashes[record.file] != record.sha256]:
        raise WinsmithError(f"the index of {sources.output} has other bytes for {stale[0]}.")
    outcome = Outcome(scenario, {record.file for record in present}, installed)
    names = {record.package.name for record in present}
    with work_folder() as work:
        prefixes.install(records, work / "p", platform)
        findings = check_paths([work / "p"], platform, ours=sorted(names))
        errors = [finding for finding in findings if finding.severity == "error"]
        outcome.check = "failed" if errors else "passed"
        outcome.warnings = len(findings) - len(errors)
        if findings:
            say(render(findings))
        if not (scenario.imports or scenario.script or scenario.cmake):
            return outcome
        try:
            runner = runner_for(platform)
        except RunnerUnavailableError as error:
            outcome.steps = [Step(f"{scenario.name}: runs", "not run", str(error))]
            return outcome
        ours = {package.package.name for package in installed if package.ours}
        env = {"WINSMITH_VARIANT": build[0].variant, "WINSMITH_RUNNER": runner.name}
        site = Site(work, platform, runner, owners(work / "p"), ours, env, verifier.timeout)
        log = sources.output / "logs" / f"{recipe.name}-{platform}-cmake.log"
        outputs = [output for name, output in recipe.outputs.items() if name in names]
        wheels = [output.wheel for output in outputs if output.wheel]
        by_name = {package.package.name: package.sha256 for package in installed}
        origins = {path: by_name[name] for path, name in site.files.items()}
        projects = installed_projects(site.prefix, set(map(canonicalize_name, wheels))).values()
        modules = [module for project in projects for module in project.main_modules()]
        with (
            verifier.bytecode.placed_in(site.prefix, origins),
            compiling_ahead(runner, site.prefix, modules),
        ):
            steps = _run(scenario, recipe.folder, wheels, site, log, stand_in=build[0].stand_in)
        outcome.steps = [replace(step, name=f"{scenario.name}: {step.name}") for step in steps]
        outcome.runner, outcome.notes = runner.name, list(runner.notes)
        outcome.recipe_files = site.recipe_files
        if any(step.result == "passed" for step in steps):
            outcome.loaded = loaded_packages(site, records, names)
            outcome.unloaded_extensions = {name: unloaded_extensions(site, name) for name in names}
            outcome.notes += [f"{scenario.name}: {scenario.note}"] if scenario.note else []
    return outcome


def _not_installed(scenario: Scenario, build: Sequence[Evidence], cause: str) -> Outcome:
    """Where the scenario names none of the build's packages, it counts against them all."""
    named = [record for record in build if record.package.name in scenario.install]
    step = Step(f"{scenario.name}: installs", "failed", cause)
    return Outcome(scenario, {record.file for record in named or build}, steps=[step])


def _installed(record: RepoDataRecord, output: Path) -> Installed:
    ours = record.channel == prefixes.channel(output).base_url
    return Installed(f"{record.subdir}/{record.file_name}", (record.sha256 or b"").hex(), ours)


def _run(
    scenario: Scenario, folder: Path, wheels: list[str], site: Site, log: Path, *, stand_in: bool
) -> list[Step]:
    if scenario.libraries or scenario.cmake:
        log.unlink(missing_ok=True)
    if scenario.libraries:
        built = build_against(site, folder / scenario.libraries, site.work / "l", log)
        if built.result != "passed":
            return [built]
        site.env["WINSMITH_LIBRARIES"] = site.runner.path(site.work / "l")
    steps = []
    if scenario.imports:
        skip = scenario.imports.skip if isinstance(scenario.imports, Imports) else []
        steps += ImportSession(wheels, skip, site).steps()
    if scenario.script:
        session = ScriptSession(folder / scenario.script, site, stand_in=stand_in)
        steps += session.steps()
        site.recipe_files |= session.recipe_files()
    if scenario.cmake and stand_in:
        steps.append(Step("builds", "not run", "the package is a miniature"))
    elif scenario.cmake:
        steps += run_consumer(folder / scenario.cmake, site, log)
    return steps
