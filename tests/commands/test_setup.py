"""scripts/setup.sh, with mocks for the package manager, sudo and the compiler."""

import os
import pty
import subprocess
from pathlib import Path

import pytest

SETUP = Path(__file__).resolve().parents[2] / "scripts" / "setup.sh"
REQUIRED = "libstb-dev:stb/stb_image.h libjpeg-dev:jpeglib.h libwebp-dev:webp/decode.h"
MOCKS = {
    "id": 'echo "$USER_ID"',
    "compiler": '! grep -qE "$ABSENT"',
    "apt-get": 'echo "apt-get $*" >>"$CALLS"',
    "sudo": 'echo "sudo $*" >>"$CALLS"',
    "dpkg-deb": 'echo "dpkg-deb $*" >>"$CALLS"',
}


@pytest.fixture
def set_up(tmp_path):
    for name, body in MOCKS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    calls = tmp_path / "calls"
    calls.touch()

    def run(user_id, absent, stdin=subprocess.DEVNULL, task="build", status=0):
        environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CXX": "compiler", "CALLS": str(calls)}
        environment |= {"USER_ID": str(user_id), "ABSENT": absent, "REQUIRED": REQUIRED}
        done = subprocess.run(
            [SETUP, tmp_path / "tools", task],
            env=environment,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == status, done.stdout
        return done.stdout, calls.read_text()

    return run


def test_a_complete_machine_is_left_alone(set_up):
    assert set_up(0, "nothing") == ("", "")


def test_root_installs_only_what_is_missing(set_up):
    output, calls = set_up(0, "stb|webp")
    assert output == "Installing libstb-dev libwebp-dev\n"
    assert calls == "apt-get update\napt-get install -y --no-install-recommends libstb-dev libwebp-dev\n"


def test_only_the_video_task_installs_opencv(set_up):
    assert set_up(0, "opencv") == ("", "")
    assert set_up(0, "opencv", task="video")[0] == "Installing libopencv-videoio-dev libopencv-highgui-dev\n"


def test_without_a_terminal_sudo_is_shown_but_not_run(set_up):
    output, calls = set_up(1000, "stb|webp", status=1)
    assert "sudo sh -c" in output
    assert "Cannot go on without libwebp-dev" in output
    assert "download libstb-dev" in calls
    assert "sudo sh" not in calls


@pytest.mark.parametrize(("answer", "runs"), [(b"y\n", True), (b"\n", False)])
def test_sudo_runs_only_when_the_user_agrees(set_up, answer, runs):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    _, calls = set_up(1000, "jpeglib", stdin=terminal, status=0 if runs else 1)
    os.close(keyboard)
    os.close(terminal)
    assert ("sudo sh" in calls) == runs
