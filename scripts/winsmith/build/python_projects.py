"""Builds a Python project into a wheel with a Windows Python, and keeps the wheel for next time.

A setup.py may ask which system it runs on, so a build with this machine's Python can give a wheel
that is wrong for Windows.
"""

import json
import os
import secrets
import shutil
import sys
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock
from packaging.utils import canonicalize_name
from rattler import RepoDataRecord

from winsmith.base.addresses import expand_variables
from winsmith.base.cache import cached_folder, work_folder
from winsmith.base.console import say
from winsmith.base.errors import WinsmithError
from winsmith.base.files import digest_of, sha256_of, write_text
from winsmith.base.paths import cache_dir, cache_root, project_dirs, relative
from winsmith.base.platforms import Platform
from winsmith.base.watch import Watch, tree_stamp
from winsmith.build import compilers
from winsmith.build.backend import Backend, Job
from winsmith.build.python_sources import clone, copy_sources, make_sdist, tidied, version_from_git
from winsmith.channel.evidence import COMPILER_FILE
from winsmith.conda import prefix as conda
from winsmith.environments.lock.provenance import Origin
from winsmith.formats.patches import apply_patches, list_patches, patch_hashes
from winsmith.formats.requirements import split_python
from winsmith.formats.sdist import has_static_dependencies, release_in, unpack_sdist
from winsmith.formats.tags import best_wheel
from winsmith.formats.wheel import BINARY_SUFFIXES, Wheel
from winsmith.formats.wheel_writer import write_wheel
from winsmith.recipe.pins import Pin, pins_path
from winsmith.resolve.dependencies import Dependencies
from winsmith.resolve.indexes import Places
from winsmith.resolve.no_answer import explained
from winsmith.resolve.recipes import project_recipes
from winsmith.resolve.releases import BuildError, BuiltWheel, Release
from winsmith.resolve.uv import NoSolutionError
from winsmith.resolve.versions import Additions, Resolver
from winsmith.runner import RunnerUnavailableError, runner_for

_RECORD = "build.json"


@dataclass
class _Record:
    """What one cached wheel was made with."""

    build_with: list[str]
    pins: list[str]  # the build requirements that it was asked to keep to
    watch: Watch
    is_from_host: bool


@dataclass
class ProjectBuilder:
    platform: Platform
    python: str  # X.Y.Z
    records: Callable[[], Sequence[RepoDataRecord]]  # conda packages, Python among them
    dependencies: Callable[[], Dependencies]  # for their indexes and their settings for builds
    origins: Sequence[Origin] = ()  # as the lock has them
    locked_hashes: Sequence[str] = ()  # of the wheels in the lock
    rebuilds_folders: bool = False
    watch: Watch = field(default_factory=Watch)  # gets all that the builds read
    under_way: Sequence[str] = ()  # the projects whose builds are waiting for this builder's
    pin: Pin | None = None  # of the recipe that is being built, for its patches and settings
    _solved: dict[str, Sequence[RepoDataRecord]] = field(default_factory=dict, init=False)
    _done: dict[object, BuiltWheel] = field(default_factory=dict, init=False)

    def build(self, origin: Origin, sdist: Path | None = None) -> BuiltWheel:
        if origin.is_folder:
            return self.build_tree(Path(origin.path).resolve(), origin.editable)
        if not sdist:
            key = digest_of([origin.url, origin.commit])
            root = cached_folder("built", key, lambda f: clone(origin.url, origin.commit, f / "s"))
            title = f"{origin.url} at {origin.commit[:12]}"
            return self._build_folder(root / "s" / origin.subdirectory, title)
        with work_folder() as work:
            return self._build_unpacked(unpack_sdist(sdist, work / "s") / origin.subdirectory)

    def build_tree(self, tree: Path, editable: bool) -> BuiltWheel:
        """A source that uv has unpacked or checked out, or else a folder of the user's."""
        if not any((tree / name).is_file() for name in ("pyproject.toml", "setup.py")):
            raise BuildError(f"{relative(tree)} holds no pyproject.toml or setup.py to build.")
        if not tree.is_relative_to(cache_root().resolve()):
            if (tree, editable) not in self._done:
                title = "the project" if tree == Path.cwd().resolve() else relative(tree)
                build = self._build_editable if editable else self._build_folder
                self._done[tree, editable] = build(tree, title)
                self.watch.add(trees=[] if editable else [tree])
            return self._done[tree, editable]
        if not (tree / "PKG-INFO").is_file():
            return self._build_folder(tree, f"the checkout {tree.name}")
        with work_folder() as work:
            return self._build_unpacked(Path(shutil.copytree(tree, work / "s")))

    def _build_editable(self, folder: Path, title: str) -> BuiltWheel:
        """Its wheel points at the folder, so it is built there, and most edits leave it right."""
        finds_its_version = sys.platform == "win32" or (folder / "PKG-INFO").is_file()
        job = self._job(folder, title, "" if finds_its_version else version_from_git(folder))
        return self._cached(replace(job, editable=True), str(folder), is_users=True)

    def _build_folder(self, folder: Path, title: str) -> BuiltWheel:
        """As `uv build` does it: from an sdist, and so away from the folder."""
        version, is_users = (
            version_from_git(folder),
            not folder.is_relative_to(cache_root().resolve()),
        )
        key = digest_of([str(folder), tree_stamp(folder), version])
        if is_users and self.rebuilds_folders:
            shutil.rmtree(cache_dir("built") / key, ignore_errors=True)
        places = Places(self.dependencies())
        made = cached_folder("built", key, lambda into: make_sdist(folder, places, into))
        with work_folder() as work:
            for sdist in made.glob("*.tar.gz"):
                try:
                    return self._build_unpacked(unpack_sdist(sdist, work / "s"), title, is_users)
                except BuildError as error:
                    if "FileNotFoundError" not in str(error):
                        raise
            # pip installs a folder whose sdist is incomplete, or can't be made on this system.
            (made / ".complete").unlink()
            say(f"No sdist of {title} can be made and built, so its files are built as they are.")
            copy = copy_sources(folder, work / "c")
            return self._build_unpacked(copy, title, is_users, version)

    def _build_unpacked(
        self, tree: Path, title: str = "", is_users: bool = False, version: str = ""
    ) -> BuiltWheel:
        pin = self.pin or self._users_pin(tree)
        apply_patches(pin.patches if pin else (), tree)
        files = sorted(file for file in tree.rglob("*") if file.is_file())
        content = sorted((file.relative_to(tree).as_posix(), sha256_of(file)) for file in files)
        name, stated = release_in(tree)
        job = self._job(
            tree, title or f"{name or tree.name} {stated or ''}".strip(), "" if stated else version
        )
        if pin:
            settings, variables = (
                {**job.settings, **pin.settings},
                {**job.variables, **pin.variables},
            )
            job = replace(job, settings=settings, variables=variables)
            job = replace(job, defines=pin.defines, patches=pin.patches)
        return self._cached(
            job, [content, job.version, *patch_hashes(job.patches)], is_users=is_users
        )

    def _users_pin(self, tree: Path) -> Pin | None:
        """The user's own recipe says how its project is compiled, for `sync` too."""
        name, version = release_in(tree)
        found = project_recipes(self.platform, None).get(name) if project_dirs("recipes") else None
        if not found or not found.is_own or found.pin.public_version != version:
            return None
        self.watch.add([pins_path(found.recipe), *found.pin.patches])
        return found.pin

    def _job(self, tree: Path, title: str, version: str) -> Job:
        dependencies, project = self.dependencies(), release_in(tree)[0]
        settings = Places(dependencies).settings

        def for_project(key: str) -> Any:
            table = settings.get(key, {})
            return next((table[name] for name in table if canonicalize_name(name) == project), {})

        added = [
            e if isinstance(e, str) else e["requirement"]
            for e in for_project("extra-build-dependencies")
        ]
        chosen = settings.get("config-settings", {}) | for_project("config-settings-package")
        chosen |= dependencies.build_settings.get(project, {})
        variables, compiles = for_project("extra-build-variables"), compilers.may_compile(tree)
        added += compilers.undeclared_tools(tree) if compiles else []
        return Job(tree, title, False, version, added, variables, chosen, compiles)

    def _cached(self, job: Job, source: object, *, is_users: bool) -> BuiltWheel:
        """`source` stands for the job's files. A user's folder may have been edited."""
        target = [str(self.platform), split_python(self.python)[0], self.under_way]
        key = [*target, source, job.requirements, job.variables, job.settings, self._limits()]
        key += [job.defines, compilers.version()] if job.compiles else []
        folder, pins = cache_dir("built") / digest_of(key), self._pins(job, is_users)
        with FileLock(folder.with_suffix(".lock")):
            if is_users and self.rebuilds_folders:
                shutil.rmtree(folder, ignore_errors=True)
            found = next(self._usable_builds(folder, pins), None)
            if not found:
                if job.editable:
                    shutil.rmtree(folder, ignore_errors=True)
                found = self._fill(job, pins, is_users, folder / secrets.token_hex(4))
        wheel, record = found
        self.watch.include(record.watch)
        return BuiltWheel(wheel, record.build_with)

    def _pins(self, job: Job, is_users: bool) -> list[str]:
        """The build requirements with which the lock says that this source was built."""
        name, version = release_in(job.tree)
        for origin in self.origins:
            is_same_sdist = f"-{version}." in origin.file and not is_users
            is_folder = origin.is_folder and Path(origin.path).resolve() == job.tree
            if is_folder or (origin.project == name and (is_same_sdist or not origin.file)):
                return origin.build_with
        return []

    def _usable_builds(self, folder: Path, pins: list[str]) -> Iterator[tuple[Path, _Record]]:
        for file in sorted(folder.glob(f"*/{_RECORD}"), key=lambda file: -file.stat().st_mtime):
            record = msgspec.json.decode(file.read_bytes(), type=_Record)
            is_same = (
                pins in ([], record.pins, record.build_with) and not record.watch.has_changed()
            )
            if is_same and (not record.is_from_host or self._lack_of_runner()):
                yield next(file.parent.glob("*.whl")), record

    @property
    def _host(self) -> Platform:
        return compilers.build_platform(self.platform)

    def _host_records(self) -> Sequence[RepoDataRecord]:
        if self._host == self.platform:
            return self.records()
        if "host" not in self._solved:
            python = f"python {split_python(self.python)[0]}.*"
            self._solved["host"] = conda.solve([python], [conda.BASE_CHANNEL], self._host)
        return self._solved["host"]

    def _lack_of_runner(self) -> str:
        try:
            runner_for(self._host)
        except RunnerUnavailableError as error:
            return str(error).rstrip(".")
        return ""

    def _fill(self, job: Job, pins: list[str], is_users: bool, into: Path) -> tuple[Path, _Record]:
        if need := compilers.lack_for(job.build_system["build-backend"]):
            raise BuildError(f"{job.title} can't be built here. {need}")
        say(f"Building {job.title}, which runs its own build code")
        lack = self._lack_of_runner()
        runner = None if lack else runner_for(self._host)
        backend = Backend(self._host, self._host_records(), runner, self.platform, self.records())
        is_settled = bool(pins) and not is_users
        requires = pins if is_settled else [*job.build_system["requires"], *job.requirements]
        is_static = has_static_dependencies(job.tree)
        with work_folder() as work, tidied(job.tree):
            tools = self._build_tools(requires, pins, job)
            answer = backend.build(job, tools, work, may_ask=not is_settled)
            if answer.requirements:
                tools = self._build_tools([*requires, *answer.requirements], pins, job)
                answer = backend.build(job, tools, work, may_ask=False)
            result = answer.wheel
            wheel = work / "alike" / result
            _write_alike_anywhere(work / result, wheel, job, answer.compiler)
            is_sure = (is_static and result.endswith("-none-any.whl")) or sha256_of(
                wheel
            ) in self.locked_hashes
            if lack and not is_sure:
                # No BuildError, since an older release would be a wrong answer too.
                raise WinsmithError(
                    f"{job.title} must be built by a Windows Python, since its build may depend on "
                    f"the system, but {lack}. Run this on Windows or Linux."
                )
            if not best_wheel([result], self.platform, split_python(self.python)[0]):
                raise BuildError(
                    f"the build of {job.title} gave {result}, which is not for {self.platform}."
                )
            files, variables = backend.reads(job, work)
            into.mkdir(parents=True)
            if job.patches:
                list_patches(wheel, job.patches, into / result)
            else:
                shutil.move(wheel, into)
        usual = [job.tree / name for name in ("pyproject.toml", "setup.py", "setup.cfg")]
        usual += compilers.compiled_files(job.tree) if job.editable and job.compiles else []
        watch = Watch().add([*files, *usual] if job.editable else [], variables=variables)
        record = _Record(list(map(_pin, tools)), pins, watch, bool(lack))
        write_text(into / _RECORD, msgspec.json.encode(record).decode())
        return into / result, record

    def _limits(self) -> list[str]:
        limits: list[str] = Places(self.dependencies()).settings.get(
            "build-constraint-dependencies", []
        )
        return limits

    def _build_tools(self, requires: Sequence[str], pins: Sequence[str], job: Job) -> list[Release]:
        if not requires:
            return []
        users, name = self.dependencies(), release_in(job.tree)[0]
        waiting = [*self.under_way, *filter(None, [name])]
        inner = replace(
            self, platform=self._host, records=self._host_records, under_way=waiting, pin=None
        )
        tools = Dependencies(
            settings_folder=users.settings_folder,
            requirements=[*Places(users).lines(), *map(expand_variables, requires)],
            constraints=self._limits(),
            indexes=users.indexes,
        )
        # A build can't wait for itself.
        options = [f"--only-binary={each}" for each in (*users.only_binary, *inner.under_way)]
        options += [
            f"--constraints={file}" for file in os.environ.get("UV_BUILD_CONSTRAINT", "").split()
        ]
        versions = (pin.partition("==") for pin in pins if "==" in pin)
        preferred = [{"name": project, "version": version} for project, _, version in versions]
        additions = Additions(preferred, options=options, for_a_build=True)
        resolver = Resolver(tools, self._host, self.python, inner, additions)
        try:
            return resolver.wheels()
        except NoSolutionError as error:
            cause = explained(error, resolver)
            raise BuildError(
                f"the build of {job.title} needs what can't be had: {cause}"
            ) from error


def _pin(release: Release) -> str:
    """A requirement that gives the same release again."""
    origin = release.origin
    if not origin or not origin.url:
        return f"{release.name}=={release.version}"
    url = f"git+{origin.url}@{origin.commit}" if origin.commit else origin.url
    below = f"#subdirectory={origin.subdirectory}" if origin.subdirectory else ""
    return f"{release.name}@{url}{below}"


def _write_alike_anywhere(wheel: Path, destination: Path, job: Job, compiler: str) -> None:
    """The order, dates and permissions of files, and the line ends of metadata, vary by machine."""
    with zipfile.ZipFile(wheel, "a") as archive:
        # CMake notes a cross build's permissions in NTFS streams, which Wine keeps as files.
        archive.filelist = [e for e in archive.filelist if not e.filename.endswith(":cmake_mode_t")]
        archive.comment = b""  # makes zipfile write its list again
    source = Wheel(wheel)
    record = f"{source.dist_info}/RECORD"

    def members() -> Iterator[tuple[str, bytes]]:
        for name in sorted({*source.members} - {record}):
            content = source.read(name)
            if name.startswith(f"{source.dist_info}/"):
                content = content.replace(b"\r\n", b"\n")
            if name == f"{source.dist_info}/METADATA" and sys.platform != "win32":
                content = content.replace(b"file:///Z:/", b"file:///")  # Wine's name for the root
            yield name, content
        if compiler and any(name.lower().endswith(BINARY_SUFFIXES) for name in source.members):
            yield f"{source.dist_info}/{COMPILER_FILE}", f"{compiler}\n".encode()
        if job.editable:
            # From this file, pip and editors learn which folder the project is in.
            origin = {"url": job.tree.as_uri(), "dir_info": {"editable": True}}
            yield f"{source.dist_info}/direct_url.json", json.dumps(origin).encode()

    destination.parent.mkdir()
    write_wheel(destination, members(), record, zipfile.ZIP_STORED)
