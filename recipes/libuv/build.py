from winsmith.kit import Package


def build(package: Package) -> None:
    def place(member: str) -> str | None:
        path = package.wheel.install_path(member)
        # share/ holds only the licences, which the package carries anyway.
        return path if path.startswith(("Library/bin", "Library/include", "Library/lib")) else None

    package.copy(place)


if __name__ == "__main__":
    Package.run(build)
