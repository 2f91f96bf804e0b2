"""Full disks, closed streams, odd paths and a broken compiler cache never end in a traceback."""

import errno
import io
import os
import subprocess
import sys

import pytest
from support import STUDENTS

import fitline
from fitline import cli

FIT = ["ols", "s.csv", "y ~ x"]
posix_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's shell and devices")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer replaces it
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
    (tmp_path / "s.csv").write_text("x,y\n1,2\n2,4.1\n3,5.9\n4,8\n")
    fitline.ols("y ~ x", "s.csv").save("model.json")
    return tmp_path


@pytest.fixture
def command(monkeypatch, capsys):
    """The command line in this process: its exit status, its output and its errors."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["fitline", *arguments])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code, *capsys.readouterr()

    return run


@posix_only
@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("--version >/dev/full", 2, "No space left"),
        ("ols s.csv 'y ~ x' --lang zh >/dev/full", 2, "读写失败"),
        ("ols - 'y ~ x' <&-", 2, "Standard input is closed"),
        ("predict model.json s.csv >&-", 0, ""),
        ("ols --absent 2>/dev/full", 2, ""),
        ("predict model.json s.csv -o new.xlsx", 2, "Cannot write new.xlsx"),
    ],
)
def test_streams_that_fail(line, status, said):
    # The limit on a file's size stands in for a full disk.
    script = f'ulimit -f 2; "$0" -B -m fitline {line}'
    environment = {**os.environ, "PYTHONIOENCODING": "utf-8"}
    done = subprocess.run(
        ["sh", "-c", script, sys.executable], capture_output=True, env=environment
    )
    errors = done.stderr.decode()
    assert done.returncode == status and said in errors and len(errors.splitlines()) == bool(said)


@posix_only
def test_a_reader_that_has_gone_is_no_error_to_show():
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [sys.executable, "-m", "fitline", "--version"]
    done = subprocess.run(arguments, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@posix_only
@pytest.mark.parametrize(
    "name", ["~nouser/a", "loop", "loop/a", "a" * 300, "s.csv/a", "absent/a", "a\0", "folder"]
)
@pytest.mark.parametrize(
    ("arguments", "suffix"),
    [
        ([*FIT, "--save"], ".json"),
        ([*FIT, "--report"], ".html"),
        ([*FIT, "--plot"], ".png"),
        ([*FIT, "--table"], ".html"),
        (["plot", "s.csv", "y ~ x", "-o"], ".png"),
        (["demo", "--report"], ".html"),
        (["predict", "model.json", "s.csv", "-o"], ".csv"),
    ],
)
def test_paths_that_cannot_be_written(command, folder, name, arguments, suffix):
    for link in ("loop", "loop" + suffix):
        (folder / link).symlink_to(link)
    (folder / f"folder{suffix}").mkdir()
    before = set(folder.iterdir())
    status, _, errors = command(*arguments, name + suffix)
    assert status == 2 and errors.startswith("fitline: Cannot write")
    assert set(folder.iterdir()) == before


def test_names_that_are_no_file_s(folder):
    fit = fitline.ols("weight ~ height", STUDENTS)
    for name in (5, None, "", f"absent{os.sep}"):
        with pytest.raises(fitline.FitlineError):
            fit.save(name)
    fit.save("~odd.json")
    assert {path.name for path in folder.iterdir()} == {"s.csv", "model.json", "~odd.json"}


@pytest.mark.parametrize(
    ("error", "status", "said"),
    [
        (OSError(errno.EIO, "Input/output error", "spool"), 2, "Input/output error (spool)"),
        (KeyError("\x1b"), 70, "unexpected error stopped the program (KeyError"),
    ],
)
def test_no_failure_shows_a_traceback(command, monkeypatch, error, status, said):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("fitline.kinds.ols.api.fit_each", fail)
    found, _, errors = command(*FIT)
    assert found == status and said in errors and len(errors.splitlines()) == 1


def test_a_glob_reaches_the_reader_whole_on_windows(monkeypatch):
    from fitline.cli import app

    settings = {}
    monkeypatch.setattr(app, "application", lambda: settings.update)
    monkeypatch.setattr(sys, "argv", ["fitline"])
    cli.main()
    assert settings["windows_expand_args"] is False


@pytest.mark.parametrize("is_terminal", [True, False])
def test_predict_sends_no_control_characters_to_a_terminal(folder, monkeypatch, is_terminal):
    (folder / "new.csv").write_text('x,a\x1b[1mb\n1,"\x1b]0;hi\x07\r\x9b"\n', "utf-8", newline="")
    screen = io.TextIOWrapper(io.BytesIO(), "utf-8")
    monkeypatch.setattr(screen, "isatty", lambda: is_terminal)
    monkeypatch.setattr(sys, "stdout", screen)
    monkeypatch.setattr(sys, "argv", ["fitline", "predict", "model.json", "new.csv"])
    with pytest.raises(SystemExit, match="0"):
        cli.main()
    shown = screen.buffer.getvalue().decode()
    assert shown.replace("\n", "").isprintable() == is_terminal
    assert (r"\x1b]0;hi\x07" if is_terminal else "\x1b]0;hi\x07") in shown


DOUBLING = """
from fitline.compiled import jit

def double(x):
    return 2 * x
"""


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", ["cut", "noise", "folder"])
def test_a_bad_compiler_cache_costs_a_recompile(folder, monkeypatch, suffix, damage):
    import numba

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(folder / "cache"))
    monkeypatch.syspath_prepend(folder)
    (folder / "doubling.py").write_text(DOUBLING)
    module = __import__("doubling")
    monkeypatch.setitem(sys.modules, "doubling", sys.modules.pop("doubling"))
    assert module.jit(module.double)(2) == 4
    (file,) = folder.glob(f"cache/*/*.{suffix}")
    whole = file.read_bytes()
    file.unlink()
    if damage == "folder":
        file.mkdir()  # can be neither read nor replaced
    else:
        file.write_bytes(whole[:100] if damage == "cut" else whole[::-1])
    assert [module.jit(module.double)(3) for _ in range(2)] == [6, 6]
    if damage != "folder":
        mended = numba.njit(cache=True)(module.double)
        assert mended(4) == 8 and mended.stats.cache_hits


def test_large_fits_with_the_compiler_switched_off():
    script = """
import numpy as np, fitline
x = np.random.default_rng(0).random((100_000, 5))
for _ in range(3):
    print(round(fitline.ols(x, 3 * x[:, 0]).coef["x1"], 9))
"""
    environment = {**os.environ, "NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    assert done.stdout.split() == [b"3.0"] * 3, done.stderr.decode()
