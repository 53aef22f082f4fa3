"""Miniatures of the wheels that only vendors' indexes have, with really linked binaries."""

from support import linker
from support.wheels import make_wheel

# What the CUDA miniature requires, as the toolkit's own wheel on the index pins it.
TOOLKIT_PARTS = [
    'nvidia-cuda-runtime==13.4.49.*; sys_platform == "win32" and extra == "cudart"',
    'nvidia-cuda-cupti==13.4.58.*; sys_platform == "win32" and extra == "cupti"',
    'nvidia-cufile==1.0.*; sys_platform == "linux" and extra == "cufile"',
    'nvidia-npp==13.1.*; extra == "npp"',
]
_LOCAL = {"cpu": "cpu", "cuda": "cu134", "xpu": "xpu"}
_REQUIRES = {
    "cpu": ['only-on-linux; platform_system == "Linux"'],
    "cuda": ["cuda-toolkit[cudart,cupti,cufile]==13.4.2", "nvidia-cudnn-cu13==9.26.0.51"],
    "xpu": ["triton-xpu==3.9.0", "intel-sycl-rt==2026.2.1"],
}
_IMPORTS = {"cuda": {"cudart64_13.dll": ["cudaMalloc"]}, "xpu": {"sycl9.dll": ["queue"]}}
_LOADER = """\
import ctypes, os, sys
os.add_dll_directory(os.path.join(sys.prefix, "Library", "bin"))
assert ctypes.CDLL("torch_{variant}.dll").answer() == 0
"""


def tag(platform, python):
    abi = "cp" + python.replace(".", "")
    return f"{abi}-{abi}-{platform.wheel_tag}"


def torch_wheel(folder, scratch, platform, python, variant):
    def dll(name, **options):
        path = linker.dll(scratch / name, machine=platform.msvc_arch, **options)
        return {f"torch/lib/{name}": path.read_bytes()}

    scratch.mkdir(parents=True, exist_ok=True)
    cuda = "13.4" if variant == "cuda" else None
    files = {
        "torch/__init__.py": _LOADER.format(variant=variant),
        "torch/version.py": f"cuda: 'str | None' = {cuda!r}\n",
        "torch/include/torch/all.h": "",
        **dll("uv.dll", exports=["uv_run"]),
        **dll("torch_cpu.dll", exports=["answer"], imports={"uv.dll": ["uv_run"]}),
    }
    if variant != "cpu":
        files |= dll(f"torch_{variant}.dll", exports=["answer"], imports=_IMPORTS[variant])
    if variant == "cuda":
        files |= dll("cudart64_13.dll", exports=["cudaMalloc"])
    version = f"2.16.0+{_LOCAL[variant]}"
    options = {"files": files, "requires": _REQUIRES[variant], "stand_in": True}
    return make_wheel(folder, "torch", version, tag(platform, python), **options)
