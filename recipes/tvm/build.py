"""Installs the wheels, with the CUDA sidecar split from the core wheel that holds it."""

from winsmith.kit import SITE_PACKAGES, Package, UsageError

SIDECAR = "tvm_tirx/lib/tvm_runtime_cuda.dll"


def build(package: Package) -> None:
    if package.name != "tvm-tirx-cuda":
        package.install(keep=lambda member: member != SIDECAR)
    elif SIDECAR in package.wheel.members:
        package.copy({SIDECAR: f"{SITE_PACKAGES}/{SIDECAR}"}.get)
    else:
        raise UsageError(
            f"{package.wheel.path.name} has no CUDA sidecar. "
            "For the core alone, use `winsmith build tvm-tirx`."
        )


if __name__ == "__main__":
    Package.run(build)
