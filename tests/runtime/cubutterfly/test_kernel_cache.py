"""The disk cache of cubins costs time when it is damaged, and never correctness."""

import os
import resource
import stat
import subprocess

import pytest

from opwright import paths

BENCH = paths.SOURCE / "build" / "bin" / "cubutterfly_plan_bench"


@pytest.fixture
def folder(api, tmp_path, monkeypatch):
    monkeypatch.setenv("CUBUTTERFLY_KERNEL_CACHE", str(tmp_path / "new" / "kernels"))
    return tmp_path / "new" / "kernels"


@pytest.fixture
def run(api, dry):
    """Runs a plan that shares no loaded kernel. Gives its compilations and its kernel's hash."""

    def run(length=256):
        before = dry.compilations
        api.plan(shape=(length,)).execute(1 << 32, 2 << 32)
        api.destroy_plans()
        return dry.compilations - before, dry.kernel_hash

    return run


def test_a_second_plan_does_not_compile(folder, run):
    (cold, kernel), warm = run(), run()
    assert (cold, warm) == (1, (0, kernel))
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())]
    assert modes == [0o700, 0o600]


def test_the_default_folder_is_the_users(api, run, tmp_path, monkeypatch):
    monkeypatch.delenv("CUBUTTERFLY_KERNEL_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    run()
    assert any((tmp_path / ".cache" / "opwright" / "kernels").iterdir())


def test_another_architecture_compiles_again(folder, run, dry):
    run()
    dry.minor += 1
    assert run()[0] == 1


def test_another_nvrtc_compiles_again(folder, run, load_c_api, dry_environment, dry):
    run()
    load_c_api().plan()
    assert dry.compilations == 1
    os.utime(dry_environment["CUBUTTERFLY_NVRTC_LIBRARY"], (0, 0))
    load_c_api().plan()
    assert dry.compilations == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-1]),
        lambda path: path.write_bytes(path.read_bytes()[:-1] + b"x"),
        lambda path: path.write_bytes(path.read_bytes().replace(b"sm_90", b"sm_80")),
        lambda path: path.chmod(0o666),
        lambda path: (path.unlink(), os.mkfifo(path)),
    ],
    ids=["empty", "cut", "flipped", "another key", "writable by others", "no file"],
)
def test_a_damaged_entry_is_replaced(folder, run, damage):
    _, kernel = run()
    damage(next(folder.iterdir()))
    assert [run(), run()] == [(1, kernel), (0, kernel)]


def test_an_entry_that_the_driver_refuses_is_compiled_again(folder, run, dry):
    _, kernel = run()
    dry.refused_images = 1
    assert run() == (1, kernel)


def test_a_folder_that_cannot_be_written_only_costs_time(folder, run):
    folder.parent.write_text("a file in the way")
    assert [run()[0], run()[0]] == [1, 1]


def test_the_least_recently_used_entries_go_and_other_files_stay(folder, run, monkeypatch):
    monkeypatch.setenv("CUBUTTERFLY_KERNEL_CACHE_MIB", "1")  # three of the dry driver's images
    folder.mkdir(parents=True)
    (folder / "notes.txt").write_bytes(bytes(2**21))
    for length in (8, 16, 32, 8, 64):
        run(length)
        for path in folder.iterdir():  # a file's clock ticks too slowly to tell these runs apart
            os.utime(path, (0, path.stat().st_mtime - 10))
    assert len(list(folder.iterdir())) == 4
    assert [run(length)[0] for length in (8, 32, 64, 16)] == [0, 0, 0, 1]
    assert (folder / "notes.txt").exists()


def test_a_full_disk_leaves_no_partial_entry(folder):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    # Python ignores SIGXFSZ, so with its signals kept the write fails as on a full disk.
    options = {"preexec_fn": limit_files, "restore_signals": False, "capture_output": True}
    subprocess.run([BENCH], check=True, **options)
    assert list(folder.iterdir()) == []


def test_processes_that_fill_it_at_once_leave_one_sound_entry(folder, run):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    processes = [subprocess.Popen([BENCH], **quiet) for _ in range(8)]
    assert [process.wait() for process in processes] == [0] * 8
    assert (len(list(folder.iterdir())), run()[0]) == (1, 0)
