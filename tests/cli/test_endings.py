"""A command that is interrupted, or whose output goes nowhere."""

import errno
import os
import subprocess
import sys

import pandas as pd
import pytest

import metaopt
from metaopt.cli.interrupts import STATUS

posix = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and pipes")

PRESSES = {
    "plainly": "press()",
    "as another error": "try: press()\n        except KeyboardInterrupt: raise ImportError",
    "in a callback from C": "ctypes.CFUNCTYPE(None)(press)(); [*map(time.sleep, [0.01] * 999)]",
}
INTERRUPTED_IMPORT = """
import ctypes, signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)

def press():
    signal.raise_signal(signal.SIGINT)

class Finder:
    def find_spec(self, name, *_):
        if name != "{module}":
            return None
        {press}

sys.meta_path.insert(0, Finder())
from metaopt.cli import main
main()
"""


@posix
@pytest.mark.parametrize(
    ("module", "press"), [("typer", "plainly"), *(("numpy", press) for press in PRESSES)]
)
def test_ctrl_c_during_the_imports_gives_one_line(module, press):
    script = INTERRUPTED_IMPORT.format(module=module, press=PRESSES[press])
    ran = subprocess.run([sys.executable, "-c", script, "list"], capture_output=True, text=True)
    assert ran.returncode == STATUS
    assert ran.stderr.strip().startswith("Interrupted.") and ran.stderr.strip().count("\n") == 0


@pytest.mark.parametrize(
    "phase",
    [
        "metaopt.study.datasets.load_pair",
        "metaopt.problems.FeatureSelection.assess",
        "metaopt.study.evaluation.refit_and_test",
        "metaopt.report.write_report",
    ],
)
def test_ctrl_c_in_any_phase_loses_nothing(phase, cli, table_file, no_report, monkeypatch):
    def press(*_, **__):
        monkeypatch.setattr("metaopt.report.write_report", lambda *_, **__: None)
        raise KeyboardInterrupt

    arguments = ["select", table_file, "--method", "ga", "--budget", 40, "--detector", "tree"]
    with monkeypatch.context() as patch:
        patch.setattr(phase, press)
        assert cli(*arguments, "--out", "broken").status == STATUS
    assert (
        cli(*arguments, "--out", "broken").status == cli(*arguments, "--out", "whole").status == 0
    )
    one, other = (
        metaopt.open_study(each).runs[["features", "fitness", "confusion"]]
        for each in ("broken", "whole")
    )
    pd.testing.assert_frame_equal(one, other)


@posix
@pytest.mark.parametrize("command", [["--help"], ["centre-bias", "ga", "--budget", "9", "--json"]])
def test_a_reader_that_has_left_gives_no_traceback(command):
    reader, writer = os.pipe()
    os.close(reader)
    ran = subprocess.run(
        [sys.executable, "-m", "metaopt", *command], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (ran.returncode, ran.stderr) == (1, b"")


def test_a_command_runs_without_any_standard_stream(cli, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        for name in ("stdin", "stdout", "stderr"):
            patch.setattr(sys, name, None)
        assert cli("new-solver", "drift").status == 0
        sys.stdout.close()
        sys.stderr.close()
    assert (tmp_path / "drift.py").exists()


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (OSError(errno.EROFS, "Read-only file system", "out"), "Read-only file system: out"),
        (OSError("Cannot write a table"), "Cannot write a table"),
        (MemoryError(), "Out of memory"),
    ],
)
def test_a_lack_of_room_gives_one_message(error, message, cli, monkeypatch):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("pathlib.Path.write_text", fail)
    ran = cli("new-solver", "drift")
    assert ran.status == 2 and ran.err.startswith(f"Error: {message}") and ran.err.count("\n") == 1
