"""wrong-variant and cuda-mismatch: a GPU stack whose parts don't belong together."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from winsmith.check import known
from winsmith.check.finding import Finding, error_if
from winsmith.check.loader import Link
from winsmith.check.model import Environment, File, Package
from winsmith.check.search import Status

_VERSIONED = re.compile(r"(.+?)_(\d[\d._]*?)(?:\.alt)?\.dll")
_KERNEL_SECTION = ".nv_fatb"


def wrong_variant(environment: Environment, links: Sequence[Link]) -> Iterator[Finding]:
    signs: dict[tuple[Package, str], str] = {}
    needs_gpu: dict[Package, Link] = {}
    has_libraries: dict[Package, File] = {}
    for file, binary in environment.binaries.items():
        if binary.is_dll:
            has_libraries.setdefault(file.package, file)
        if variant := "cuda" if _KERNEL_SECTION in binary.sections else _variant_of(file.name):
            signs[file.package, variant] = file.title
    for link in links:
        if variant := _variant_of(link.dll):
            for package in (link.start.package, link.importer.package):
                signs[package, variant] = link.dll
            if _is_gpu_runtime(link.dll) and not link.importer.package.declared.may_lack(link.dll):
                worst = needs_gpu.get(link.importer.package)
                needs_gpu[link.importer.package] = worst if worst and worst.certain else link
    fix = "Label it as what it is, or package the right build."
    for package, library in has_libraries.items():
        label = package.variant
        declared = (*package.declared.loads, *package.declared.optional)
        if label == "cpu" and (gpu_link := needs_gpu.get(package)):
            message = f"is labelled cpu, but is built for a GPU: {gpu_link.route}"
            yield gpu_link.importer.finding("wrong-variant", not gpu_link.delayed, message, fix=fix)
        elif label == "cpu":
            for file in package.files:
                if file.content.binary and _KERNEL_SECTION in file.content.binary.sections:
                    message = "is labelled cpu, but holds CUDA kernels"
                    yield file.finding("wrong-variant", True, message, fix=fix, cause=package.name)
        elif label and (package, label) not in signs and label not in map(_variant_of, declared):
            dependencies = environment.declared_dependencies(package)
            inherits = any((environment.package_named.get(n), label) in signs for n in dependencies)
            twins = [
                p for n in dependencies if (p := environment.package_named.get(n)) and p.variant
            ]
            if not (inherits and twins):
                message = f"is labelled {label}, but none of its binaries uses {label.upper()}"
                will_fail = not package.installed or package.strict
                yield library.finding("wrong-variant", will_fail, message, fix=fix)


def _variant_of(name: str) -> str:
    if known.dll(name).cuda or name in known.patterns("variants", "cuda"):
        return "cuda"
    return "xpu" if name in known.patterns("variants", "xpu") else ""


def _is_gpu_runtime(name: str) -> bool:
    return known.dll(name).kind in ("separate", "driver")


def _family(name: str) -> str:
    """cudart64_12.dll and cudart64_13.dll are both cudart64. Empty for other DLLs."""
    found = _VERSIONED.fullmatch(name) if known.dll(name).cuda else None
    return found[1] if found else ""


def other_versions(environment: Environment, dll: str) -> list[File]:
    """The files that stand where a CUDA DLL of this name was expected."""
    family = _family(dll)
    names = [name for name in environment.by_name if family and name.startswith(f"{family}_")]
    return [file for name in names if name != dll for file in environment.by_name[name]]


def cuda_mismatch(environment: Environment, links: Sequence[Link]) -> Iterator[Finding]:
    yield from _wrong_versions(environment, links)
    yield from _second_copies(environment)


def _wrong_versions(environment: Environment, links: Sequence[Link]) -> Iterator[Finding]:
    fix = "Depend on the exact versions of CUDA and cuDNN that it was built with."
    for link in links:
        package = link.importer.package
        if not known.dll(link.dll).cuda or package.declared.may_lack(link.dll):
            continue
        major = re.fullmatch(r"(?:cudart64|cublas64|cublaslt64)_(\d\d)\d?\.dll", link.dll)
        if link.status is Status.ABSENT and (found := other_versions(environment, link.dll)):
            message = f"{link.route} (not found, but {found[0].package.name} has {found[0].title})"
            will_fail = link.certain
        elif major and package.cuda_major not in ("", major[1]):
            message = f"is labelled CUDA {package.cuda_major}, but links to {link.chain[-1]}"
            will_fail, found = not link.delayed, []
        else:
            continue
        others = [link.start.package, *(file.package for file in found[:1])]
        yield link.importer.finding(
            "cuda-mismatch", will_fail, message, fix=fix, cause=link.dll, others=others
        )
    for package in environment.packages:
        for dll in package.declared.loads:
            if dll not in environment.by_name and (found := other_versions(environment, dll)):
                message = f"is loaded at run time, but {found[0].package.name} has {found[0].title}"
                severity = error_if(not package.declared.may_lack(dll))
                yield Finding("cuda-mismatch", severity, dll, message, package.name, fix)


def _second_copies(environment: Environment) -> Iterator[Finding]:
    copies: dict[str, list[File]] = defaultdict(list)
    cudnn: dict[tuple[str, str], list[File]] = defaultdict(list)
    for file, binary in environment.binaries.items():
        if (family := _family(file.name)) and environment.is_native(binary):
            copies[family].append(file)
            if family.startswith("cudnn") and binary.file_version:
                cudnn[file.folder, file.name.rpartition("_")[2]].append(file)
    for files in copies.values():
        for file in files:
            package, suppliers = file.package, known.dll(file.name).packages
            holders = {other.package.key for other in files}
            sources = [
                name
                for name in sorted(environment.declared_dependencies(package) - {package.key})
                if name in suppliers and (name in holders or name not in environment.package_named)
            ]
            if sources and package.key not in suppliers:
                yield file.finding(
                    "cuda-mismatch",
                    package.is_conda_under_test,
                    f"is bundled, and also comes with the dependency {sources[0]}",
                    fix="Leave the bundled copy out: whichever loads first is used by everything.",
                    cause=f"bundled {package.name}",
                )
    for first, *rest in cudnn.values():
        for file in rest:
            versions = [environment.binaries[f].file_version or () for f in (file, first)]
            if versions[0][:3] != versions[1][:3]:
                own, other = (".".join(map(str, version)) for version in versions)
                message = f"is version {own}, but {first.title} is {other}"
                fix = "Take all of cuDNN's DLLs from one release."
                yield file.finding(
                    "cuda-mismatch", True, message, fix=fix, cause="cudnn", others=[first.package]
                )
