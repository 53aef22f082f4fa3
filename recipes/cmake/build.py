"""Takes CMake itself from its wheel, without the Python wrappers."""

from winsmith.kit import Package


def place(member: str) -> str | None:
    inner = member.removeprefix("cmake/data/")
    # The GUI links Qt statically, which would put the package under the LGPL.
    if inner == member or inner == "bin/cmake-gui.exe":
        return None
    return f"Library/{inner}"


if __name__ == "__main__":
    Package.run(lambda package: package.copy(place))
