"""Installs the wheels, and teaches pathfinder where conda keeps CUDA's DLLs on ARM64."""

from winsmith.kit import Package

# Without this step pathfinder falls back on PATH, where another CUDA may come first.
SEARCH_LIBRARY_BIN = """

# conda: the DLLs are in Library/bin on ARM64 too.
def _find_in_conda_bin(ctx):
    if (prefix := get_conda_prefix()) is None:
        return NotFound()
    return _find_under_root(ctx, ctx.platform.conda_root(prefix), ("bin",), FOUND_VIA_CONDA)


EARLY_FIND_STEPS += (_find_in_conda_bin,)
"""


def build(package: Package) -> None:
    package.install()
    if package.platform.subdir == "win-arm64":
        for path in package.files(r"/pathfinder/_dynamic_libs/search_steps\.py$"):
            package.append(path, SEARCH_LIBRARY_BIN)


if __name__ == "__main__":
    Package.run(build)
