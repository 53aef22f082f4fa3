"""How the rules judge, on binaries described in place of linked ones."""

import pytest

from winsmith import pe
from winsmith.check import check_packages, declarations
from winsmith.check.inputs.entries import apply_label
from winsmith.check.model import Content, LoaderCode, Package, SymbolSet
from winsmith.check.search import Search

SITE = "Lib/site-packages/"
CORE = SITE + "demo/_core.pyd"
HASH = "0123456789abcdef" * 2
ADDS_LIBS = Content(loader=LoaderCode(True, frozenset({"libs"})))


def binary(*dlls, exports=("f",), uses=("f",), delay=(), **fields):
    imports = [pe.Import(dll, uses) for dll in dlls] + [pe.Import(d, uses, True) for d in delay]
    fields.setdefault("machine", pe.X64)
    return Content(pe.Binary(imports=tuple(imports), **fields), SymbolSet(exports))


def program(*dlls, **fields):
    return binary(*dlls, is_dll=False, **fields)


def text(value):
    return Content(text=value)


def package(files, name="demo", kind="conda", depends=(), label="", declared=None, **fields):
    fields.setdefault("subdirs", ("win-64",))
    made = Package(name, kind, name, depends=frozenset(depends), **fields)
    apply_label(made, label)
    made.declared = declarations.parse(declared, name, "win-64", made.variant)
    for path, content in files.items():
        made.add(path, path, content)
    return made


def wheel(files, name="demo", **fields):
    return package(files, name, "wheel", **fields)


def ours(files, **fields):
    return package(files, strict=True, **fields)


def runtime(version=(14, 51, 0, 0)):
    names = ("vcruntime140.dll", "msvcp140.dll", "vcomp140.dll")
    files = {f + n: binary(file_version=version) for n in names for f in ("", "Library/bin/")}
    return package(files, "vc14_runtime")


def verdict(*packages):
    """Such as "error missing-dll", or "" if all is well."""
    return ", ".join(sorted({f"{f.severity} {f.rule}" for f in check_packages(packages)}))


MISSING, MAY_BE_MISSING = "error missing-dll", "warning missing-dll"


@pytest.mark.parametrize(
    ("dll", "fields", "expected"),
    [
        ("KERNEL32.dll", {}, ""),
        ("api-ms-win-crt-heap-l1-1-0.dll", {}, ""),
        ("d3d12", {}, ""),
        ("VCRUNTIME140_1.dll", {}, ""),
        ("python312.dll", {"python": "312"}, ""),
        ("python3.dll", {"stable_abi": True}, ""),
        ("python311.dll", {"python": "312"}, MISSING),
        ("python313.dll", {"python": "313t"}, MISSING),
        ("python312.dll", {"stable_abi": True}, MAY_BE_MISSING),
        ("b.dll", {}, MISSING),
        ("b.dll", {"depends": ["numpy"]}, MISSING),
        ("b.dll", {"depends": ["unheard-of"]}, MAY_BE_MISSING),
        ("b.dll", {"depends": ["unheard-of"], "lost": {"b.dll"}}, MISSING),
        ("b.dll", {"depends": ["unheard-of"], "installed": True}, MISSING),
        (f"b-{HASH}.dll", {"depends": ["unheard-of"]}, MISSING),
        ("libomp140.x86_64.dll", {"depends": ["unheard-of"]}, MISSING),
        ("torch_cpu.dll", {"depends": ["torch"]}, ""),
        ("torch_cpu.dll", {}, MAY_BE_MISSING),
        ("c10.dll", {"name": "torch"}, MISSING),
        ("nvcuda.dll", {}, MAY_BE_MISSING),
    ],
)
def test_what_a_wheel_may_take_as_given(dll, fields, expected):
    assert verdict(wheel({CORE: binary(dll)}, **fields)) == expected


@pytest.mark.parametrize(
    ("dll", "fields", "expected"),
    [
        ("vcruntime140.dll", {"depends": ["vc14-runtime"]}, ""),
        ("vcruntime140.dll", {}, MISSING),
        ("vcruntime140.dll", {"depends": ["python"]}, MAY_BE_MISSING),
        ("vcruntime140.dll", {"depends": ["python"], "strict": True}, MISSING),
        ("mfc140u.dll", {"installed": True}, MAY_BE_MISSING),
        ("python313.dll", {"depends": ["python"], "python": "313"}, ""),
        ("python312.dll", {"depends": ["python"], "python": "313"}, MISSING),
        ("python313.dll", {}, MISSING),
        ("cudart64_13.dll", {}, MISSING),
        ("cudart64_13.dll", {"depends": ["cuda-cudart"]}, ""),
        ("torch_cpu.dll", {"depends": ["libtorch"], "installed": True}, MISSING),
        ("nvcuda.dll", {"strict": True}, MISSING),
        ("nvcuda.dll", {"strict": True, "declared": {"optional": ["NVCUDA*.dll"]}}, ""),
    ],
)
def test_what_a_conda_package_must_depend_on(dll, fields, expected):
    assert verdict(package({CORE: binary(dll)}, **fields)) == expected


def test_the_chain_starts_at_the_module_and_the_fix_is_named():
    files = {
        SITE + "demo/libs/cpu.dll": binary("libomp140.x86_64.dll"),
        SITE + "demo/__init__.py": ADDS_LIBS,
        CORE: binary("cpu.dll"),
    }
    [finding] = check_packages([wheel(files)])
    assert finding.message == "_core.pyd -> cpu.dll -> libomp140.x86_64.dll (not found)"
    assert finding.path.endswith("cpu.dll") and "/openmp:llvm" in finding.fix


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"demo/__init__.py": ADDS_LIBS}, ""),
        ({}, MISSING),
        ({"demo/__init__.py": Content(loader=LoaderCode(True, frozenset()))}, MAY_BE_MISSING),
        ({"demo/libs/_first.pyd": binary("b.dll")}, MAY_BE_MISSING),
    ],
)
def test_a_dll_in_another_folder(files, expected):
    files = {"demo/_core.pyd": binary("b.dll"), "demo/libs/b.dll": binary(), **files}
    assert verdict(wheel({SITE + path: content for path, content in files.items()})) == expected


def test_a_repaired_wheel_that_lost_its_patch():
    files = {
        CORE: binary(f"b-{HASH}.dll"),
        SITE + f"demo.libs/b-{HASH}.dll": binary(),
        SITE + "demo/unrelated.py": Content(loader=LoaderCode(False, frozenset())),
    }
    assert verdict(wheel(files)) == MISSING


@pytest.mark.parametrize(
    ("folder", "for_a_module", "for_a_program"),
    [
        ("", "", ""),
        ("Library/bin/", "", ""),
        ("Scripts/", MISSING, ""),
        ("Library/bin/x64/", MISSING, MISSING),
    ],
)
def test_python_and_programs_search_different_folders(folder, for_a_module, for_a_program):
    provider = package({folder + "b.dll": binary()}, "b")
    assert verdict(package({CORE: binary("b.dll")}), provider) == for_a_module
    assert verdict(package({"Library/x/a.exe": program("b.dll")}), provider) == for_a_program


def test_the_first_files_folder_is_searched_all_the_way_down():
    files = {"Library/x/a.exe": program("b.dll"), "Library/bin/b.dll": binary("c.dll")}
    assert verdict(package({**files, "Library/x/c.dll": binary()})) == ""


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("demo/plugins/sql.dll", binary("b.dll")),
        ("demo/tools/convert.exe", program("b.dll")),
        ("demo/tests/broken.pyd", binary("b.dll")),
        ("demo/instrumented/_core.pyd", binary("pgort140.dll")),
        ("demo/_lazy.pyd", binary(delay=["b.dll"])),
    ],
)
def test_what_ordinary_use_never_loads_is_only_a_risk(path, content):
    assert verdict(wheel({CORE: binary(), SITE + path: content})) == MAY_BE_MISSING


def test_a_wheels_only_binary_is_not_an_extra():
    assert verdict(wheel({SITE + "demo/a.dll": binary("b.dll")})) == MISSING
    assert verdict(wheel({SITE + "demo/a.exe": program("b.dll")})) == MISSING


def test_a_dll_that_python_code_names_or_that_lost_its_neighbour_is_not_an_extra():
    files = {CORE: binary(), SITE + "demo/a.dll": binary("b.dll")}
    names_it = {SITE + "demo/load.py": Content(loader=LoaderCode(False, frozenset({"a.dll"})))}
    assert verdict(wheel(files | names_it)) == MISSING
    assert verdict(wheel(files, lost={"b.dll"})) == MISSING


def test_a_module_for_another_python_is_never_imported():
    files = {f"{SITE}m.cp{v}-win_amd64.pyd": binary(f"python{v}.dll") for v in (311, 312)}
    assert verdict(wheel(files, python="312")) == ""
    assert verdict(wheel(files, python="313")) == MISSING


def test_imports_and_forwarders_in_a_circle_end():
    files = {
        "Library/bin/a.exe": program("b.dll"),
        "Library/bin/b.dll": binary("c.dll", uses=(), forwarders={"f": "c.f"}),
        "Library/bin/c.dll": binary("b.dll", uses=(), forwarders={"f": "b.f"}),
    }
    assert verdict(package(files)) == "error missing-symbol"


def test_a_long_chain_is_followed_and_shortened():
    files = {f"Library/bin/{n}.dll": binary(f"{n + 1}.dll") for n in range(2000)}
    [finding] = check_packages([package(files)])
    assert finding.message.startswith("0.dll -> 1.dll -> 2.dll -> 3.dll -> ... -> 1996.dll")


def test_shared_dlls_are_followed_once_however_many_folders_lead_to_them(monkeypatch):
    files = {f"Library/bin/{n}.dll": binary(f"{(n + 1) % 100}.dll") for n in range(100)}
    for n in range(100):
        files |= {f"m{n}/m.pyd": binary("own.dll"), f"m{n}/own.dll": binary("0.dll")}
    searches, find = [], Search.find
    monkeypatch.setattr(Search, "find", lambda *given: searches.append(given) or find(*given))
    assert verdict(package(files)) == ""
    assert len(searches) == len(files)


def test_our_providers_must_be_direct_dependencies():
    others = [package({}, "vc", depends=["vc14-runtime"]), runtime()]
    others.append(package({"python.exe": program()}, "python", depends=["vc"]))
    files = {CORE: binary("vcruntime140.dll")}
    assert verdict(ours(files, depends=["python"]), *others) == MISSING
    assert verdict(ours(files, depends=["vc"]), *others) == ""
    assert verdict(package(files, depends=["python"]), *others) == ""


@pytest.mark.parametrize(
    ("path", "declared", "depends", "expected"),
    [
        ("Library/bin/nvrtc64_130_0.dll", {}, ["nvrtc"], ""),
        ("Library/bin/nvrtc64_130_0.dll", {}, [], MISSING),
        ("Library/bin/x64/nvrtc64_130_0.dll", {}, ["nvrtc"], MISSING),
        ("Library/bin/x64/nvrtc64_130_0.dll", {"search": ["Library\\bin\\x64"]}, ["nvrtc"], ""),
        ("Library/bin/other.dll", {}, ["nvrtc"], MISSING),
        ("Library/bin/nvrtc64_120_0.dll", {}, ["nvrtc"], "error cuda-mismatch"),
    ],
)
def test_dlls_loaded_at_run_time(path, declared, depends, expected):
    user = ours({}, depends=depends, declared={"loads": ["nvrtc64_130_0.dll"], **declared})
    assert verdict(user, package({path: binary()}, "nvrtc")) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"t64.exe": program(), "t64-arm.exe": program(machine=pe.ARM64)}, ""),
        ({"x64/a.dll": binary(), "x86/a.dll": binary(machine=pe.X86)}, ""),
        ({"a.dll": binary(machine=pe.X86, any_cpu=True)}, ""),
        ({"a.exe": program("a.dll", machine=pe.X86), "a.dll": binary(machine=pe.X86)}, "warning"),
        ({"a_arm64.dll": binary(machine=pe.ARM64)}, "warning"),
        ({"a.exe": program(machine=pe.ARM64)}, "error"),
        ({"a.dll": binary(machine=pe.ARM64)}, "error"),
        ({"a.dll": binary(hybrid=pe.ARM64EC)}, "error"),
        ({"m.cp312-win32.pyd": binary(machine=pe.X86)}, "error"),
        ({"m.cp312-win32.pyd": binary(machine=pe.X86), "m.cp312-win_amd64.pyd": binary()}, ""),
        (
            {"m.pyd": binary("a32.dll"), "a32.dll": binary(machine=pe.X86), "a64.dll": binary()},
            "error",
        ),
    ],
)
def test_files_for_other_machines(files, expected):
    files = {CORE: binary(), **{f"{SITE}demo/{path}": content for path, content in files.items()}}
    assert verdict(wheel(files)) == (expected and f"{expected} wrong-machine")


def test_a_set_has_one_platform():
    assert verdict(package({}), package({}, "b", subdirs=("win-arm64",))) == "error wrong-machine"


@pytest.mark.parametrize(
    ("version", "toolset", "uses", "expected"),
    [
        ((14, 29), (14, 42), ("f",), "error"),
        ((14, 29), (14, 42), ("_Mtx_init_in_situ",), "warning"),
        ((14, 29), (14, 29), ("f",), "warning"),
        ((14, 40), (14, 44), ("f",), "warning"),
        ((14, 44), (14, 44), ("f",), ""),
        ((14, 44), (48, 0), ("f",), ""),
    ],
)
def test_a_bundled_cpp_runtime(version, toolset, uses, expected):
    files = {
        CORE: binary("msvcp140.dll", uses=uses, linker_version=toolset),
        SITE + "demo/msvcp140.dll": binary(exports=uses, file_version=(*version, 0, 0)),
    }
    assert verdict(wheel(files)) == (expected and f"{expected} stale-runtime")


def test_a_runtime_that_shadows_or_is_too_old():
    copy = {SITE + "demo/vcruntime140.dll": binary(file_version=(14, 51, 0, 0))}
    assert verdict(ours(copy), runtime()) == "error stale-runtime"
    assert verdict(package(copy), runtime()) == "warning stale-runtime"
    user = package({CORE: binary("msvcp140.dll", linker_version=(14, 44))})
    assert verdict(user, runtime()) == ""
    assert "error stale-runtime" in verdict(user, runtime((14, 38, 0, 0)))


def test_the_debug_runtime_belongs_in_debug_builds():
    debug = {"Library/bin/ad.dll": binary("VCRUNTIME140D.dll")}
    assert verdict(package(debug)) == "error debug-runtime"
    assert verdict(package(debug, label="debug_h0_0")) == ""
    assert verdict(package({**debug, "Library/bin/a.dll": binary()})) == "warning debug-runtime"


def test_openmp_runtimes():
    kmp = binary(exports=["f", "__kmpc_fork_call"])
    shared = package({"Library/bin/libomp.dll": kmp}, "llvm-openmp")
    assert verdict(shared, runtime()) == ""
    assert verdict(shared, wheel({SITE + "a/libomp.dll": kmp})) == "error duplicate-openmp"
    assert verdict(shared, package({"Library/bin/own.dll": kmp})) == "warning duplicate-openmp"
    microsofts = package({CORE: binary("vcomp140.dll")})
    assert verdict(microsofts, runtime()) == ""
    assert verdict(microsofts, runtime(), shared) == "warning duplicate-openmp"


def test_variants():
    cpu, cuda = {"Library/bin/a.dll": binary()}, {"Library/bin/a.dll": binary("cudart64_13.dll")}
    toolkit = {"depends": ["cuda-cudart"]}
    assert verdict(package(cuda, label="cuda134_h0_0", **toolkit)) == ""
    assert verdict(package(cuda, label="cpu_h0_0", **toolkit)) == "error wrong-variant"
    assert verdict(package(cuda, label="cuda128_h0_0", **toolkit)) == "error cuda-mismatch"
    assert verdict(package(cpu, label="xpu_h0_0")) == "error wrong-variant"
    assert verdict(package(cpu, "compiler-xpu", label="xpu_h0_0")) == ""
    assert verdict(package({}, label="cuda134_h0_0")) == ""
    bindings = package({CORE: binary()}, "bindings", label="cuda134_h0_0", depends=["demo"])
    assert verdict(bindings, package(cuda, label="cuda134_h0_0", **toolkit)) == ""


def test_cuda_libraries_come_from_one_place():
    bundled = {SITE + "demo/cublas64_13.dll": binary()}
    assert verdict(package(bundled)) == ""
    assert verdict(package(bundled, depends=["libcublas"])) == "error cuda-mismatch"
    parts = {
        "Library/bin/cudnn64_9.dll": binary(file_version=(9, 26, 0, 51)),
        "Library/bin/cudnn_ops64_9.dll": binary(file_version=(9, 1, 0, 70)),
    }
    assert verdict(package(parts, "libcudnn")) == "error cuda-mismatch"


@pytest.mark.parametrize(
    "path",
    [
        "a:b",
        "a?",
        "a\\b",
        "a\tb",
        "a./b",
        "a /b",
        "a.",
        "NUL",
        "x/Com1.tar.gz",
        "../a",
        "/a",
        "a/../b",
    ],
)
def test_illegal_names(path):
    assert verdict(package({path: Content()})) == "error illegal-name"


@pytest.mark.parametrize(
    "path", [".a", "a b/é.txt", "console.py", "com10", "a..b", "nul_/a", "a/./b"]
)
def test_legal_names(path):
    assert verdict(package({path: Content()})) == ""


@pytest.mark.parametrize(
    ("length", "theirs", "our_own"),
    [(199, "", ""), (200, "warning", "error"), (239, "warning", "error"), (240, "error", "error")],
)
def test_the_path_budget(length, theirs, our_own):
    files = {"a" * length: Content()}
    assert verdict(package(files)) == (theirs and f"{theirs} long-path")
    assert verdict(ours(files)) == (our_own and f"{our_own} long-path")


def test_a_file_where_a_folder_must_be():
    assert verdict(package({"a/B": Content(), "A/b/c": Content()})) == "error file-clash"
    assert verdict(package({"a/b": Content(), "A/c": Content()})) == ""


@pytest.mark.parametrize(
    ("path", "content", "expected"),
    [
        ("AConfig.cmake", 'set(A_DIR "C:/src/a/include")', "error"),
        ("a-targets.cmake", 'INTERFACE_LINK_LIBRARIES "m;/home/me/a.lib"', "error"),
        ("helper.cmake", "set(A D:\\bld\\a_1\\work)", "error"),
        ("a.pc", "prefix=${pcfiledir}/..\nLibs: -LD:/src/lib", "error"),
        ("a.pc", "prefix = /d/bld/a/Library", "warning"),
        ("Scripts/a.bat", '@"C:\\Python312\\python.exe" -m a', "error"),
        ("AConfig.cmake", '# built in C:/src/a\nset(A "${_IMPORT_PREFIX}/home/a")', ""),
        ("AConfig.cmake", 'set(A "C:/Program Files/NVIDIA" "https://a.example/home/")', ""),
        ("AConfig.cmake", 'set(A "D:/bld/placeholder/Library")', ""),
        ("FindA.cmake", "find_path(A a.h PATHS C:/a /opt/a)", ""),
    ],
)
def test_builders_paths(path, content, expected):
    made = package({path: text(content)}, placeholders={"D:\\bld\\placeholder"})
    assert verdict(made) == (expected and f"{expected} build-path")


@pytest.mark.parametrize(
    ("library", "expected"), [("lib/a.lib", ""), ("a.lib", "error build-path")]
)
def test_cmake_targets_need_their_files(library, expected):
    up = 'get_filename_component(_IMPORT_PREFIX "${_IMPORT_PREFIX}" PATH)\n'
    files = {
        "Library/share/cmake/A/ATargets.cmake": text(up * 3),
        "Library/share/cmake/A/ATargets-release.cmake": text(
            "set_target_properties(a PROPERTIES\n"
            'IMPORTED_IMPLIB_RELEASE "${_IMPORT_PREFIX}/lib/A.lib")'
        ),
        f"Library/{library}": Content(),
    }
    assert verdict(package(files)) == expected


def test_launchers():
    points = {
        SITE + "a.dist-info/entry_points.txt": text("[plugins]\np = a\n[gui_scripts]\nGo = a:b")
    }
    stub = {"Scripts/go.exe": Content(program().binary, needs_script=True)}
    script = {"Scripts/go-script.py": text("import a")}
    assert verdict(package(points | stub | script)) == ""
    assert verdict(wheel(points)) == ""
    assert verdict(package(points, subdirs=(), noarch_launchers=frozenset({"go"}))) == ""
    for half in (points, stub, script):
        assert verdict(package(half)) == "error bad-launcher"


def test_an_exemption_covers_its_rule_and_path_and_fails_once_unused():
    exempt = {"exempt": [{"rule": "illegal-name", "path": "Docs/*", "reason": "Never opened."}]}
    assert verdict(ours({"docs/a/aux.txt": Content()}, declared=exempt)) == ""
    found = check_packages([ours({"aux.txt": Content()}, declared=exempt)])
    assert [(f.path, f.severity) for f in found] == [("Docs/*", "error"), ("aux.txt", "error")]
    assert "unused" in found[0].message and "Never opened." in found[0].message
    assert verdict(package({}, installed=True, declared=exempt)) == ""


def test_an_exemption_is_not_called_unused_without_the_packages_it_is_about():
    exempt = {"exempt": [{"rule": "duplicate-openmp", "path": "*", "reason": "Shared."}]}
    assert verdict(ours({}, depends=["mkl"], declared=exempt)) == ""
    assert verdict(ours({}, installed=True, declared=exempt)) == "error duplicate-openmp"
