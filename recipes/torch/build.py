"""Splits the torch wheel into libtorch (under Library/) and pytorch (the rest)."""

import re
from collections.abc import Mapping

from winsmith.kit import SITE_PACKAGES, Package, UsageError, Wheel

INTEL_OPENMP = "libiomp5md.dll"
# conda-forge's libuv, libopenblas and llvm-openmp own these names in Library/bin. Its
# libiomp5md.dll can't replace Intel's: it lacks the _vcomp_* functions that torch_cpu.dll imports.
PRIVATE_NAMES = {"uv.dll": "ut.dll", "openblas.dll": "ptblas.dll", INTEL_OPENMP: "libiomp5pt.dll"}
# CUDA's DLLs come from shared packages, even where a wheel still bundles them.
SHARED_CUDA = re.compile(
    r"(cu(blas|dart|dnn|fft|pti|rand|solver|sparse64)|nv(rtc|jitlink|perf))[^/]*\.dll$", re.I
)
OWN_HEADERS = ("ATen/", "c10/", "caffe2/", "torch/")
# Vendored fmt, pybind11, protobuf and the like would clash with conda-forge's. This folder is
# already on the include path of TorchConfig.cmake and of cpp_extension.
VENDORED_HEADERS = "Library/include/torch/csrc/api/include"
VENDORED_LIBRARIES = "Library/lib/torch"

# Appended rather than patched in, so that they hold for any version of these files.
CMAKE_PREFIX_PATH = """

# conda: the CMake files belong to libtorch.
import os as _os
cmake_prefix_path = _os.path.abspath(
    _os.path.join(__file__, *[_os.pardir] * 5, "Library", "share", "cmake")
)
"""
EXTENSION_PATHS = """

# conda: the headers and import libraries belong to libtorch.
import functools as _functools
_TORCH_PATH = os.path.abspath(os.path.join(__file__, *[os.pardir] * 5, "Library"))
TORCH_LIB_PATH = os.path.join(_TORCH_PATH, "lib")


@_functools.wraps(library_paths)
def library_paths(*args, **kwargs):
    paths = library_paths.__wrapped__(*args, **kwargs)
    return paths + [os.path.join(path, "torch") for path in paths if path == TORCH_LIB_PATH]
"""
# conda-forge's MKL, which numpy uses, loads llvm-openmp by its full path, and the second OpenMP
# runtime to start aborts the process. On TBB threads MKL loads none. numpy may be imported before
# torch, so this is set when Python starts.
MKL_ON_TBB = "import os; os.environ.setdefault('MKL_THREADING_LAYER', 'TBB')\n"


def variables(wheels: Mapping[str, Wheel], variant: str) -> dict[str, str]:
    wheel = wheels["torch"]
    actual = next(
        (v for v in ("cuda", "xpu") if f"torch/lib/torch_{v}.dll" in wheel.members), "cpu"
    )
    if actual != variant:
        raise UsageError(f"{wheel.path.name} is a {actual} build. Give --variant {actual}.")
    uses_mkl = "amd64" in wheel.path.name and "torch/lib/openblas.dll" not in wheel.members
    cuda = cuda_version(wheel) if variant == "cuda" else "none"
    return {"blas": "mkl" if uses_mkl else "generic", "cuda_version": cuda}


def cuda_version(wheel: Wheel) -> str:
    facts = wheel.read("torch/version.py").decode() if "torch/version.py" in wheel.members else ""
    cuda = re.search(r"""(?m)^cuda\b.*= *['"](\d+\.\d+)""", facts)
    if not cuda:
        raise UsageError(f"{wheel.path.name} names no CUDA version in torch/version.py.")
    return cuda[1]


def is_libtorch(member: str) -> bool:
    native = member.startswith(("torch/lib/", "torch/include/", "torch/share/cmake/"))
    return native and not member.startswith("torch/lib/torch_python.")


def private_names(wheel: Wheel) -> dict[str, str]:
    return {
        name: private
        for name, private in PRIVATE_NAMES.items()
        if f"torch/lib/{name}" in wheel.members and not is_shared(name, wheel)
    }


def is_shared(name: str, wheel: Wheel) -> bool:
    """Whether a package that the wheel requires supplies this DLL."""
    if name == INTEL_OPENMP:
        return any(requirement.name == "intel-openmp" for requirement in wheel.requirements)
    return bool(SHARED_CUDA.match(name))


def build_libtorch(package: Package) -> None:
    wheel = package.wheel
    members, renamed = set(wheel.members), private_names(wheel)

    def place(member: str) -> str | None:
        if not is_libtorch(member):
            return None
        _, folder, inner = member.split("/", 2)
        if folder == "include" and not inner.startswith(OWN_HEADERS):
            return f"{VENDORED_HEADERS}/{inner}"
        if folder == "lib" and inner.endswith(".dll"):
            return None if is_shared(inner, wheel) else f"Library/bin/{renamed.get(inner, inner)}"
        is_import_library = member.removesuffix(".lib") + ".dll" in members
        # TorchConfig.cmake looks for kineto beside the import libraries.
        if folder == "lib" and not is_import_library and inner != "kineto.lib":
            return f"{VENDORED_LIBRARIES}/{inner}"
        return f"Library/{folder}/{inner}"

    package.copy(place)
    package.rename_imports(renamed)
    for targets in package.files(r"Targets-\w+\.cmake$"):
        package.replace(targets, r"/lib/(\w+\.dll)", r"/bin/\1")
    remove_build_paths(package)


def build_pytorch(package: Package) -> None:
    wheel, import_library = package.wheel, "torch/lib/torch_python.lib"
    package.install(keep=lambda member: not is_libtorch(member) and member != import_library)
    package.copy({import_library: "Library/lib/torch_python.lib"}.get)
    renamed = private_names(wheel)
    package.rename_imports(renamed)
    for name, text in ("__init__", CMAKE_PREFIX_PATH), ("cpp_extension", EXTENSION_PATHS):
        for path in package.files(rf"^{SITE_PACKAGES}/torch/utils/{name}\.py$"):
            package.append(path, text)
    if INTEL_OPENMP in renamed:
        package.write(f"{SITE_PACKAGES}/pytorch-mkl-threads.pth", MKL_ON_TBB)


def remove_build_paths(package: Package) -> None:
    for config in package.files(r"/ATenConfig\.cmake$"):
        here = '"${CMAKE_CURRENT_LIST_DIR}/../../../include"'
        package.replace(config, r'(?<=ATEN_INCLUDE_DIR )"[^"]*"', here)
    for macros in package.files(r"/caffe2/core/macros\.h$"):
        package.replace(macros, r"\b[A-Za-z]:[/\\][^\n\"]*[/\\](?=[\w.+-]+\.exe)", "")


def build(package: Package) -> None:
    if package.name == "libtorch":
        build_libtorch(package)
    elif package.name == "pytorch":
        build_pytorch(package)


def export(package: Package) -> list[str]:
    """The classic zip: upstream's own layout and DLLs. Returns the folders that it always has."""
    package.copy(lambda member: f"lib{member}" if is_libtorch(member) else None)
    package.copy({"torch/bin/protoc.exe": "libtorch/bin/protoc.exe"}.get)
    package.write("libtorch/build-version", f"{package.wheel.version}\n")
    remove_build_paths(package)
    return [f"libtorch/{folder}/" for folder in ("bin", "cmake", "include", "lib", "share")]


if __name__ == "__main__":
    Package.run(build)
