"""A command that is interrupted, or cannot write, leaves the old files and nothing else, and says why."""

import contextlib
import functools
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

MODEL = ("obj.data", "net.cfg", "net.weights")
COMMANDS = {
    "export": ("export", "net.cfg", "net.weights", "out.onnx", "-names", "obj.names"),
    "valid": ("detector", "valid", *MODEL, "-nogpu"),
    "init": ("detector", "init", "images", "out", "-model", "t.cfg"),
}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_limit_on_file_size_is_named_and_costs_nothing(darknet, binary, case, name):
    (case / "t.cfg").write_text((case / "net.cfg").read_text().replace("batch=1\n", "batch=2\nmax_batches=20\n"))
    (case / "images/classes.txt").write_text((case / "obj.names").read_text())
    (case / "out.onnx").write_text("old")
    (case / "results").mkdir()
    (case / "results/comp4_det_test_bee.txt").write_text("old")
    before = contents(case)
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (100, 100))
    done = subprocess.run([binary, *COMMANDS[name]], cwd=case, preexec_fn=limit, capture_output=True, text=True)
    assert done.returncode == 1 and "files are limited to 100 bytes, so raise `ulimit -f`" in done.stderr
    assert contents(case) == before
    darknet(*COMMANDS[name])


def wait_for_output(pid, folder):
    """Until the process has a file of the folder open that has no name yet, and is waiting for its input."""
    for _ in range(6000):
        with contextlib.suppress(FileNotFoundError):
            opened = [os.readlink(entry) for entry in os.scandir(f"/proc/{pid}/fd")]
            sleeps = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "S"
            if sleeps and any(name.startswith(f"{folder}/#") for name in opened):
                return
        time.sleep(0.01)
    raise AssertionError("the output was never opened")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_amid_an_output_leaves_the_old_file(binary, case, number):
    (case / "out.json").write_text("old")
    before = contents(case)

    def heed_signals():  # the tests may run in the background, or under nohup
        for other in (signal.SIGINT, signal.SIGHUP):
            signal.signal(other, signal.SIG_DFL)

    command = [binary, "detector", "test", *MODEL, "-nogpu", "-out", "out.json"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=case, text=True, preexec_fn=heed_signals, **pipes) as child:
        wait_for_output(child.pid, case)
        child.send_signal(number)
        assert child.wait() == -number
        assert (f"error: interrupted by {number.name}" in child.stderr.read()) == (number != signal.SIGKILL)
    assert contents(case) == before
