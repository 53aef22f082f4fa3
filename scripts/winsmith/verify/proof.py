"""Shows that an installed environment loads: checks its files, then imports its projects."""

import re
import textwrap
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path, PureWindowsPath

from packaging.utils import canonicalize_name

from winsmith.base.cache import work_folder
from winsmith.base.console import counted, say
from winsmith.base.parallel import threads
from winsmith.base.platforms import Platform
from winsmith.check import Report, check, known
from winsmith.check.finding import Finding, some_of
from winsmith.check.report import to_text
from winsmith.formats import modules
from winsmith.runner import BrokenRunnerError, RunnerUnavailableError, runner_for
from winsmith.runner.base import EMULATED
from winsmith.verify.imports import Import, Importer, Job, is_dll_error
from winsmith.verify.lookahead import compiling_ahead
from winsmith.verify.projects import Project, installed_projects

_SECONDS = 300
_EMULATION_FACTOR = 6
_MOST_MODULES = 5
NO_MODULES = Import("not run", "the project has no package to import.")
# In the words of ctypes, and of cffi.
_LIBRARY_NOT_OPENED = re.compile(r"(?:Could not find module|cannot load library) '(.+?)'[ :]")
_DLL_RULES = ("missing-dll", "missing-symbol", "wrong-machine", "corrupt-binary", "stale-runtime")


@dataclass(frozen=True)
class Proof:
    imports: dict[str, Import]  # by project
    check: Report
    runner: str | None  # None if this machine can't run the platform's programs

    @property
    def corrupt_modules(self) -> list[Finding]:
        """No use of such a file can work, whether or not one of the imports came to it."""
        errors = (each for each in self.check.findings if each.severity == "error")
        return [f for f in errors if f.rule == "corrupt-binary" and f.path.endswith(".pyd")]

    @property
    def failed(self) -> bool:
        results = [each.result for each in self.imports.values()]
        return "failed" in results or bool(self.corrupt_modules)


def prove(
    prefix: Path,
    platform: Platform,
    projects: Sequence[str],
    *,
    timeout: float = _SECONDS,
    launchers: Path | None = None,
    own: Collection[str] = (),
) -> Proof:
    """`projects` are canonical PyPI names. `timeout` is in seconds, for each import.

    With `launchers`, the python.exe in that folder is used, and nothing is activated. `own` names
    projects that are the user's own though they were installed from a wheel.
    """
    try:
        runner = runner_for(platform)
    except RunnerUnavailableError as error:
        imports = dict.fromkeys(projects, Import("not run", str(error)))
        return Proof(imports, check([prefix], platform), None)
    except BrokenRunnerError as error:
        raise BrokenRunnerError(
            f"{error}\nTo go on without the imports, add --no-verify."
        ) from error
    timeout *= _EMULATION_FACTOR if runner.name == EMULATED else 1
    installed = installed_projects(prefix, set(projects))
    installed |= {name: replace(installed[name], is_local=True) for name in installed.keys() & own}
    present = [installed[name] for name in projects if name in installed]
    with work_folder() as work, threads(1) as pool:
        (work / "empty").mkdir()
        if launchers:  # for another machine, so this one's libraries mustn't help
            importer = Importer(runner, launchers, None, work / "empty", timeout)
        else:
            users = runner.users_variables().items()
            variables = {name: value for name, value in users if not name.startswith("PYTHON")}
            importer = Importer(runner, prefix, prefix, work / "empty", timeout, variables)
        checking = pool.submit(check, [prefix], platform)
        results = _import(importer, present)
        checked = checking.result()
    imports = dict.fromkeys(projects, Import("not run", "the environment has no such project."))
    for project in present:
        verdict = _verdict(results[project.name], checked)
        if verdict.result == "failed" and runner.name != "Windows" and not launchers:
            verdict = _left_to_the_machine(verdict, prefix)
        imports[project.name] = _explained(verdict, project, checked)
    return Proof(imports, checked, runner.name)


def report(proof: Proof) -> None:
    faults = [f for f in proof.check.findings if f.severity == "error" or f.rule == "file-clash"]
    if faults:
        # Only what fails the proof is called an error.
        fatal = proof.corrupt_modules
        others = [replace(fault, severity="warning") for fault in faults if fault not in fatal]
        say(to_text(Report([*fatal, *others])))
    if proof.check.needs:
        say("The machine must have:")
        for need in proof.check.needs:
            say(f"  - {need.message}")
    by_outcome: dict[Import, list[str]] = {}
    for name, outcome in proof.imports.items():
        by_outcome.setdefault(outcome, []).append(name)
    passed = by_outcome.pop(Import("passed"), [])
    if proof.runner and proof.imports:
        total = counted(len(proof.imports), "project")
        say(f"Imported {len(passed)} of {total} on {proof.runner}.")
    for outcome, names in sorted(by_outcome.items(), key=lambda item: item[0].result == "failed"):
        say(f"  {outcome.result:8} {', '.join(names)}")
        say(textwrap.indent(outcome.cause, " " * 13))


def _import(importer: Importer, projects: list[Project]) -> dict[str, list[tuple[Job, Import]]]:
    # The user's own comes last, when what it imports has been compiled.
    jobs = {each.name: _jobs(each) for each in sorted(projects, key=lambda each: each.is_local)}
    in_turn = [job for some in jobs.values() for job in some]
    with compiling_ahead(importer.runner, importer.prefix, [job.module for job in in_turn]):
        results = importer.run(in_turn)
        return {
            name: list(zip(some, islice(results, len(some)), strict=True))
            for name, some in jobs.items()
        }


def _jobs(project: Project) -> list[Job]:
    main = project.main_modules()[:_MOST_MODULES]
    # The user's own __init__.py may well be empty, with all the imports behind a command.
    commands = sorted(project.commands.difference(main)) if project.is_local else []
    jobs = [Job(each, project.extras, required=project.is_local) for each in (*main, *commands)]
    # Some packages load nothing compiled until it is used, so their import alone shows little.
    compiled = modules.extension_modules(project.files)
    inside = [module for module in compiled if set(main) & set(modules.parents(module))]
    if inside:
        first = min(inside, key=lambda module: (module.count("."), len(module)))
        binaries = [file for path, file in project.files.items() if path.endswith(".pyd")]
        jobs.append(Job(first, project.extras, inner=True, unless_loaded=binaries))
    return jobs


def _verdict(results: list[tuple[Job, Import]], checked: Report) -> Import:
    """A guessed module may be a stray, and an inner one optional, so one failure may not count."""
    if not results:
        return NO_MODULES
    main = [result for job, result in results if not job.inner]
    if all(result.result == "failed" for result in main):
        return main[0]
    faults = [(job, result) for job, result in results if result.result != "passed"]
    if not faults:
        return Import("passed", sources=[file for _, each in results for file in each.sources])
    errors = [finding for finding in _dll_findings(checked) if finding.severity == "error"]
    for job, fault in faults:
        is_confirmed = job.inner and any(_names(fault, each.path) for each in errors)
        if fault.result == "failed" and (job.required or is_confirmed):
            return fault
    passed = [job.module for job, result in results if result.result == "passed"]
    lead = f"import {passed[0]} works, but " if passed else ""
    fault = faults[0][1]
    cause = fault.cause.replace("\n", " fails:\n", 1) if fault.result == "failed" else fault.cause
    return Import("not run", lead + cause)


def _left_to_the_machine(failure: Import, prefix: Path) -> Import:
    """A binding such as python-vlc opens a library that users install, which Wine can't have."""
    sought = [PureWindowsPath(path) for path in _LIBRARY_NOT_OPENED.findall(failure.cause)]
    stems = {path.name.lower().removesuffix(".dll") for path in sought}
    names = sorted(f"{stem}.dll" for stem in stems if not re.search(r"\.(so|dylib)\b", stem))
    # A library that is in the environment, or is expected there, is the packages' own affair.
    is_expected_inside = any(prefix.name in path.parts for path in sought)
    if not names or is_expected_inside or any(f.name.lower() in names for f in prefix.rglob("*")):
        return failure
    first_line = failure.cause.partition("\n")[0]
    return Import("not run", f"{first_line} needs {' or '.join(names)} from the machine.")


def _explained(outcome: Import, project: Project, checked: Report) -> Import:
    """Windows never says which DLL is missing, but `check` can. The surest cause is given."""
    if outcome.result != "failed" or not is_dll_error(outcome.cause):
        return outcome

    def because(*lines: str) -> Import:
        return replace(outcome, cause="\n".join([outcome.cause, *lines]))

    findings = _dll_findings(checked)
    for each in (finding for finding in findings if finding.severity == "error"):
        if _names(outcome, each.path) or canonicalize_name(each.package) == project.name:
            return because(f"{each.path}: {each.message}", each.fix)
    named = [dll for need in checked.needs if _names(outcome, need.path) for dll in need.dlls]
    lacking = [dll for dll in sorted(outcome.absent_dlls or named) if _is_installed_apart(dll)]
    if lacking:
        facts = known.dll(lacking[0])
        dlls = some_of([dll for dll in lacking if known.dll(dll).product == facts.product])
        return because(f"Missing: {facts.product} ({dlls}). {facts.fix}")
    for each in findings:
        if _names(outcome, each.path):
            return because(f"Perhaps {each.path}: {each.message}", each.fix)
    # Wine would have named a driver's DLL, which Windows doesn't.
    for need in () if outcome.absent_dlls else checked.needs:
        if need.kind == "driver" and canonicalize_name(need.package) == project.name:
            return replace(because(f"The machine must have {need.message}"), result="not run")
    return outcome


def _is_installed_apart(dll: str) -> bool:
    return known.dll(dll).kind == "separate"


def _dll_findings(checked: Report) -> list[Finding]:
    findings = (each for cause in checked.findings for each in (cause, *cause.also))
    return [finding for finding in findings if finding.rule in _DLL_RULES]


def _names(failure: Import, path: str) -> bool:
    """Whether the error is about that binary."""
    text, name = failure.cause.lower(), Path(path).name.lower()
    return f"importing {name.partition('.')[0]}:" in text or name in text
