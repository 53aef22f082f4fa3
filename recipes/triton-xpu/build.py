from winsmith.kit import Package

LIBRARY = r"%CONDA_PREFIX%\Library"


def build(package: Package) -> None:
    package.install()
    # Triton takes include/ and lib/ from the Level Zero root, and SYCL's files lie there too.
    # It looks no further for SYCL once ONEAPI_ROOT is set.
    package.set_variables(LEVEL_ZERO_V1_SDK_PATH=LIBRARY, ZE_PATH=LIBRARY, ONEAPI_ROOT=LIBRARY)


if __name__ == "__main__":
    Package.run(build)
