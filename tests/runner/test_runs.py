"""Real Windows programs under this machine's runner."""

import json
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import windows
from winsmith.base.platforms import WIN_64, WIN_ARM64

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def runner():
    return windows.runner(WIN_64)


@pytest.fixture(scope="module")
def python():
    return windows.python_prefix(WIN_64) / "python.exe"


def test_a_program_gets_its_arguments_folder_and_prefix(runner, python, tmp_path, monkeypatch):
    prefix = tmp_path / "my préfix (100%)"
    activation = prefix / "etc/conda/activate.d/tool.bat"
    activation.parent.mkdir(parents=True)
    activation.write_bytes(b'set "TOOL=%CONDA_PREFIX%\\tool"\r\nset "PATH=C:\\tool;%PATH%"\r\n')
    leaks = ["PYTHONPATH", "CONDA_DEFAULT_ENV", "PIP_USER", "CUDA_PATH"]
    for name in leaks:
        monkeypatch.setenv(name, "leak")
    program = (
        "import json, os, sys; print(json.dumps([sys.argv[1:], os.getcwd(), dict(os.environ)]));"
        "print('é', file=sys.stderr); sys.exit(3)"
    )
    words = ["a b", 'say "é"', "%PATH% & ^", "", "ends\\"]
    given = {"GIVEN": "é", "TEMP": runner.path(tmp_path)}

    done = runner.run(
        [python, "-c", program, *words, prefix], prefix=prefix, env=given, cwd=prefix, timeout=120
    )

    assert (done.returncode, done.stderr, done.timed_out) == (3, "é\n", False)
    arguments, folder, env = json.loads(done.stdout)
    seen = runner.path(prefix)
    assert (arguments, folder) == ([*words, seen], seen)
    assert env.items() >= {"CONDA_PREFIX": seen, "TOOL": f"{seen}\\tool", **given}.items()
    assert env["PATH"].startswith(f"C:\\tool;{seen};")
    assert not env.keys() & set(leaks)


def test_a_run_that_times_out_does_not_disturb_another(runner, python):
    def sleep(seconds, timeout):
        return runner.run([python, "-c", f"import time; time.sleep({seconds})"], timeout=timeout)

    with ThreadPoolExecutor() as pool:
        stopped, finished = pool.map(sleep, [600, 3], [2, 120])
    assert stopped.timed_out and stopped.returncode != 0
    assert (finished.returncode, finished.timed_out) == (0, False)


@pytest.mark.skipif(sys.platform == "win32", reason="it is about Wine")
@pytest.mark.parametrize("platform", [WIN_64, WIN_ARM64], ids=str)
def test_symlinks_fail_and_drives_are_listed_as_on_windows(platform, tmp_path):
    program = "import os; print(*os.listdrives()); os.symlink('a', 'b')"
    prefix = windows.python_prefix(platform)
    done = windows.runner(platform).run(
        ["python", "-c", program], prefix=prefix, cwd=tmp_path, timeout=300
    )
    assert done.stdout.split() == ["C:\\", "Z:\\"]
    assert "OSError: [WinError 1314]" in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="it is about Wine")
def test_threads_get_every_core_while_the_first_shares_one_with_wine(runner, python):
    cores = Path("/proc/self/status").read_text("utf-8").split("Cpus_allowed_list:")[1].split()[0]
    if cores.isdigit() or not Path("/proc/self/schedstat").exists():
        pytest.skip("nothing is paired on this machine")
    done = runner.run([python, Path(__file__).with_name("cores.py")], timeout=300)
    assert done.stdout.split() == [cores, cores], done.stderr


def test_a_wheels_dll_loads_by_name(runner, python, tmp_path):
    folder = tmp_path / "Lib/site-packages/nvidia"
    for place, name in (("cublas/bin", "twelve"), ("cu13/bin/x86_64", "thirteen")):
        (folder / place).mkdir(parents=True)
        shutil.copy(python.with_name("python3.dll"), folder / place / f"{name}.dll")
    program = "import ctypes; [ctypes.CDLL(name, winmode=0) for name in ('twelve', 'thirteen')]"
    path = {"PATH": runner.path(python.parent / "Library/bin")}
    done = runner.run([python, "-c", program], prefix=tmp_path, env=path, timeout=120)
    assert done.returncode == 0, done.stderr


def test_a_crash_is_a_failure(runner, python):
    program = "import faulthandler; faulthandler._sigsegv()"
    done = runner.run([python, "-c", program], timeout=120)
    assert done.returncode != 0 and not done.timed_out


def test_a_missing_dll_is_a_failure(runner, python, tmp_path):
    done = runner.run([Path(shutil.copy(python, tmp_path)), "-V"], timeout=120)
    assert done.returncode != 0 and not done.timed_out


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has its own complex maths")
def test_arm64_runs_with_accurate_complex_maths():
    runner = windows.runner(WIN_ARM64)
    program = Path(__file__).with_name("complex_errors.py")
    done = runner.run(["python", program], prefix=windows.python_prefix(WIN_ARM64), timeout=300)
    assert done.returncode == 0, done.stderr
    machine, errors = json.loads(done.stdout)
    assert machine == "ARM64"
    assert len(errors) == 16 and max(errors.values()) < 1e-13, errors
    assert any("musl" in note for note in runner.notes)


@pytest.mark.skipif(sys.platform == "win32", reason="it is about QEMU")
def test_a_captured_run_starts_no_service():
    runner = windows.runner(WIN_ARM64)
    listed = runner.run(["tasklist.exe"], timeout=120).stdout
    assert "tasklist.exe" in listed
    assert "services.exe" not in listed


@pytest.mark.skipif(sys.platform == "win32", reason="it is about Wine")
def test_a_users_command_has_network_adapters_and_no_idle_service(runner, capfd):
    program = "import os, socket; print(len(socket.if_nameindex())); os.system('tasklist')"
    done = runner.attach(["python", "-c", program], windows.python_prefix(WIN_64), {}, 120)
    listed = capfd.readouterr().out.replace("\0", "")  # tasklist writes UTF-16
    assert done.returncode == 0
    assert str(len(socket.if_nameindex())) in listed.splitlines()
    assert "services.exe" in listed and "svchost.exe" not in listed
