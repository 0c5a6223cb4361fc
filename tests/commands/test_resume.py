"""Stopping a run, and going on from its checkpoints."""

import os
import re
import shlex
import shutil
import signal
import struct
import subprocess
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
from training import BODY, conv, head, log_lines, scores, seen

ROOT = Path(__file__).resolve().parents[2]
FIXTURE = ROOT / "tests/resume"
LAST, FIFTH = "backup/net_last.weights", "backup/net_5.weights"


def resume_command(stderr):
    return shlex.split(re.search(r"^To resume: (.*)$", stderr, re.M)[1])


def plan(stderr):
    return re.search(r"^Seed (\d+), plan ([0-9a-f]{8})\. ", stderr, re.M).groups()


def files(folder):
    """All but the metrics, the record and the report, which depend on the clock and on where a run began."""
    paths = (
        path for path in folder.rglob("*") if path.is_file() and path.suffix not in (".csv", ".cfg", ".png", ".html")
    )
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def resealed(state, offset, field):
    """A state with other bytes at `offset`, and a checksum that fits them."""
    body = state[:offset] + field + state[offset + len(field) : -4]
    return body + struct.pack("<I", zlib.crc32(body))


@pytest.fixture
def halfway(project):
    """A project that has trained its 10 iterations, with a checkpoint after 5."""
    project.data(saveweights=5)
    project.first = project.train("-nogpu")
    return project


def test_a_terminated_run_resumes_byte_for_byte(project, darknet, hardware, monkeypatch):
    project.cfg(BODY + head(random=1), 200, batch=8, subdivisions=2, mosaic=1, hue=0.1, burn_in=20, policy="poly")
    whole = project.train(*hardware, "-map")
    expected = [project.weights(tag) for tag in ("final", "best")]
    shutil.rmtree(project.backup)

    with project.start(*hardware, "-map") as run:
        run.reach(85)  # so that it stops near 100, and before the sizes stop changing
        run.process.terminate()
        run.finish(128 + signal.SIGTERM)
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.folder / "cache"))  # the plan must come from the state
    rest = darknet(*resume_command(run.stderr)[1:])
    assert 85 <= log_lines(run.stdout)[-1].iteration < 150
    assert [project.weights(tag) for tag in ("final", "best")] == expected
    assert log_lines(run.stdout + rest.stdout) == log_lines(whole.stdout)
    assert plan(rest.stderr) == plan(whole.stderr) and "warning" not in rest.stderr


def test_adam_the_average_and_the_effects_resume_byte_for_byte(project, hardware):
    """The average runs from iteration 1010 to 1020. The run goes on from bare weights, so Adam counts from there."""
    layers = conv(8, stride=4) + "learning_rate=0.5\n" + head()
    project.cfg(layers, 1)
    start = project.trained("-nogpu")
    (project.folder / "start.weights").write_bytes(start[:12] + struct.pack("<Q", 4 * 1000) + start[20:])
    keys = {"adam": 1, "ema_alpha": 0.9, "mixup": 1, "blur": 4, "gaussian_noise": 9, "width": 16, "height": 16}
    project.data(saveweights=1015, savelast=1000)
    project.cfg(layers, 2020, **keys)
    whole = project.train("start.weights", *hardware)
    expected = {path: content for path, content in files(project.backup).items() if len(path.parts) == 1}
    assert Path("net_ema.weights") in expected and Path("net_ema.state") not in expected
    rest = project.train("backup/net_1015.weights", *hardware)
    assert log_lines(rest.stdout) == log_lines(whole.stdout)[15:] and "warning" not in whole.stderr + rest.stderr
    assert expected.items() <= files(project.backup).items()
    assert len(expected[Path("net_1015.state")]) > 3 * (len(project.weights()) - 20)


def test_the_ema_file_is_the_average_with_the_live_statistics(project):
    """With ema_alpha=1 the average stays what it started as, at iteration 1003, and replaces the weights at 1006."""
    project.data(saveweights=1003)
    project.cfg(conv(8, stride=4) + head(), 2006, ema_alpha=1, width=8, height=8, batch=2)
    project.train("-nogpu")
    average, started, live = (np.frombuffer(project.weights(tag)[20:], "<f4") for tag in ("ema", 1003, "final"))
    statistics = np.isin(np.arange(len(live)), range(2 * 8, 4 * 8))
    assert (average == np.where(statistics, live, started)).all() and (started != live).mean() > 0.9


def test_another_optimiser_restarts_momentum(halfway):
    halfway.cfg(adam=1)
    done = halfway.train(FIFTH, "-nogpu")
    assert "saved by another optimiser" in done.stderr
    expected = halfway.weights()
    (halfway.backup / "net_5.state").unlink()
    assert halfway.trained(FIFTH, "-nogpu") == expected


@pytest.mark.parametrize("hardware", ["gpu"], indirect=True)
def test_fp16_resumes_with_its_loss_scale(project, hardware):
    """The gradient is so large that the first iterations overflow and lower the scale. It doubles 200 later."""
    project.data(saveweights=100)
    project.cfg(BODY + head(delta_normalizer=4000), 400, learning_rate=0.001 / 4000)
    whole = project.train(*hardware, "-precision", "fp16")
    expected = files(project.backup)
    scale, clean_updates = struct.unpack_from("<fi", expected[Path("net_100.state")], 64)
    assert scale < 4 and clean_updates > 0
    rest = project.train("backup/net_100.weights", *hardware)  # the precision comes from the state too
    assert " in fp16 " in rest.stderr and log_lines(rest.stdout) == log_lines(whole.stdout)[100:]
    assert expected.items() <= files(project.backup).items()


def on_hangup(action):
    """A `preexec_fn`. Without it a run inherits what the tests do on SIGHUP, and they may be under nohup."""
    return lambda: signal.signal(signal.SIGHUP, action)


def test_a_run_under_nohup_outlives_its_terminal(project):
    project.cfg(max_batches=200)
    with project.start("-nogpu", preexec_fn=on_hangup(signal.SIG_IGN)) as run:
        run.reach(3)
        run.process.send_signal(signal.SIGHUP)
        run.reach(200)
        run.finish(0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_the_iteration_and_prints_the_command_that_resumes(project, number):
    (project.folder / "start.weights").write_bytes(project.trained("-nogpu"))
    project.data(backup="Ann's run")
    project.cfg(max_batches=1000)
    with project.start("-clear", "start.weights", "-nogpu", preexec_fn=on_hangup(signal.SIG_DFL)) as run:
        run.reach(3)
        run.process.send_signal(number)
        run.finish(128 + number)
    last = "Ann's run/net_last.weights"
    assert seen((project.folder / last).read_bytes()) == log_lines(run.stdout)[-1].images
    assert resume_command(run.stderr)[1:] == [
        "detector",
        "train",
        "shapes.data",
        "net.cfg",
        last,
        "-nogpu",
        "-seed",
        "1",
    ]
    assert sorted(os.listdir(project.folder / "Ann's run")) == [
        "chart.png",
        "net_last.state",
        "net_last.weights",
        "net_metrics.csv",
        "net_run.cfg",
        "report.html",
    ]


def test_a_closed_pipe_saves_the_run(project):
    project.cfg(max_batches=1000)
    with project.start("-nogpu") as run:
        run.reach(3)
        run.process.stdout.close()
        run.finish(1)
    assert project.tags() == {"last"} and LAST in resume_command(run.stderr)


def test_a_second_signal_exits_at_once(project):
    project.cfg(max_batches=1000)
    project.backup.mkdir()
    with project.start("-nogpu") as run:
        run.reach(1)
        os.mkfifo(project.backup / "net_last.weights.next")  # nobody reads it, so the save never ends
        while run.process.poll() is None:
            run.process.terminate()
            time.sleep(0.2)
        run.finish(128 + signal.SIGTERM)
    assert "To resume" not in run.stderr


def test_kills_leave_whole_checkpoints_and_cost_nothing(binary):
    done = subprocess.run([sys.executable, ROOT / "scripts/kill_test.py", binary, "20"], capture_output=True, text=True)
    assert done.returncode == 0 and "20 kills" in done.stdout, done.stderr


@pytest.mark.parametrize("renamed", [False, True], ids=["before the renames", "between them"])
def test_a_kill_within_a_save_leaves_a_matching_pair(halfway, renamed):
    halfway.data(saveweights=4)
    halfway.train("-nogpu")
    expected = halfway.weights()
    copies = {"4.weights": "last.weights", "4.state": "last.state", "8.state": "last.state.next"}
    copies["8.weights"] = "last.weights" if renamed else "last.weights.next"
    for source, target in copies.items():
        shutil.copy(halfway.backup / f"net_{source}", halfway.backup / f"net_{target}")
    done = halfway.train(LAST, "-nogpu")
    assert log_lines(done.stdout)[0].iteration == (9 if renamed else 5)
    assert halfway.weights() == expected and not list(halfway.backup.glob("*.next"))


def test_a_resume_takes_everything_from_the_state(halfway):
    expected = files(halfway.backup)
    done = halfway.train(FIFTH, "-nogpu", seed=None)
    assert log_lines(done.stdout) == log_lines(halfway.first.stdout)[5:]
    assert expected.items() <= files(halfway.backup).items() and "warning" not in done.stderr


def test_bare_weights_say_that_momentum_restarts(halfway):
    expected = halfway.weights()
    (halfway.backup / "net_5.state").unlink()
    assert "momentum restarts" in halfway.train(FIFTH, "-nogpu").stderr
    assert halfway.weights() != expected


@pytest.mark.parametrize(
    ("change", "named", "images"),
    [
        (lambda p: p.cfg(learning_rate=0.002), "net.cfg: the schedule", 24),
        (lambda p: p.cfg(batch=8), "net.cfg: batch or subdivisions", 28),
        (lambda p: p.cfg(mosaic=1), "net.cfg: the input size or the augmentation", 24),
        (lambda p: p.pictures("train", 13), "train.txt: the list of images", 24),
        (lambda p: p.cfg(interpolation="area"), "net.cfg: the input size or the augmentation", 24),
        (lambda p: p.cfg(BODY + head(iou_loss="ciou")), "net.cfg: the loss", 24),
        (lambda p: p.cfg(BODY + head(anchors="6,6, 12,11")), "net.cfg: the loss, or another key of a head", 24),
        (lambda p: p.cfg(BODY.replace("leaky", "mish") + head()), "net.cfg: a layer", 24),
    ],
    ids=["schedule", "batch", "augmentation", "list", "scaling", "loss", "anchors", "activation"],
)
def test_a_changed_run_resumes_with_a_warning(halfway, change, named, images):
    change(halfway)
    done = halfway.train(FIFTH, "-nogpu")
    assert f"warning: {named}" in done.stderr and done.stderr.count("has changed since backup/net_5.state") == 1
    first = log_lines(done.stdout)[0]
    assert (first.iteration, first.images) == (6, images)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda state, _: state[:-100], "cut short"),
        (lambda state, _: b"", "cut short"),
        (lambda state, _: state[:500] + bytes([state[500] ^ 1]) + state[501:], "checksum"),
        (lambda state, _: resealed(state, 8, struct.pack("<I", 3)), "format version 3"),
        (lambda state, _: resealed(state, len(state) - 8, struct.pack("<f", np.nan)), "no run can reach"),
        (lambda _, other: other, "belongs to other weights, of iteration 10"),
    ],
    ids=["short", "empty", "flipped bit", "newer", "NaN", "another's"],
)
def test_a_damaged_or_mismatched_state_is_named_and_not_used(halfway, spoil, cause):
    path = halfway.backup / "net_5.state"
    path.write_bytes(spoil(path.read_bytes(), (halfway.backup / "net_10.state").read_bytes()))
    before = files(halfway.backup)
    done = halfway.train(FIFTH, "-nogpu", status=1)
    assert cause in done.stderr and "remove backup/net_5.state" in done.stderr
    assert files(halfway.backup) == before
    halfway.train(FIFTH, "-nogpu", "-clear")


def test_the_state_of_a_smaller_network_is_not_used(halfway):
    halfway.cfg(BODY + head() + conv(8) + head())
    stderr = halfway.train(FIFTH, "-nogpu").stderr
    assert "warning: backup/net_5.state is not used" in stderr and "momentum restarts" in stderr


@pytest.mark.parametrize(("name", "keys"), [("net", {}), ("adamw", {"adamw": 1, "ema_alpha": 0.9, "ema_final": 1})])
def test_a_state_of_format_1_still_resumes(project, name, keys):
    """The fixtures are `halfway`'s with these keys: its checkpoint of iteration 5, and its final weights."""
    project.cfg(**keys)
    done = project.train(FIXTURE / f"{name}_5.weights", "-nogpu", seed=None)
    assert plan(done.stderr)[0] == "1" and "warning" not in done.stderr
    ours, theirs = (
        np.frombuffer(w[20:], "<f4") for w in (project.weights(), (FIXTURE / f"{name}_final.weights").read_bytes())
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)  # another processor rounds differently


def test_a_state_of_format_2_resumes_however_the_keys_are_spelt(project):
    """The fixture is the checkpoint of iteration 5 with ignore_thresh=0.7."""
    project.cfg(BODY + head(ignore_thresh=".70", truth_thresh=1))
    assert "has changed" not in project.train(FIXTURE / "v2_5.weights", "-nogpu", seed=None).stderr
    project.cfg()
    assert "the loss" in project.train(FIXTURE / "v2_5.weights", "-nogpu", seed=None).stderr


def test_momentum_is_stored_in_the_order_of_the_weights(project):
    project.data(saveweights=1)
    project.cfg(conv(5, stride=4).replace("batch_normalize=1\n", "") + head(), 2)
    project.train("-nogpu")
    before, after = (np.frombuffer(project.weights(tag)[20:], "<f4") for tag in (1, 2))
    momentum = np.frombuffer((project.backup / "net_2.state").read_bytes()[200 + 1 : -4], "<f4")
    np.testing.assert_allclose(after - before, 0.001 / 4 * momentum, atol=1e-7)


def test_weights_at_the_end_of_the_schedule_need_clear(project):
    (project.folder / "pretrained.weights").write_bytes(project.trained("-nogpu"))
    shutil.rmtree(project.backup)
    project.cfg(max_batches=8)
    stderr = project.train("pretrained.weights", "-nogpu", status=1).stderr
    assert all(part in stderr for part in ("10 iterations", "max_batches=8", "add -clear", "raise max_batches"))
    assert not project.backup.exists()


def test_a_finished_run_says_so_unless_the_data_are_new(project):
    project.train("-nogpu", "-map")
    before = files(project.backup)
    for weights in (LAST, "backup/net_final.weights"):
        done = project.train(weights, "-nogpu", "-map")
        assert "has finished its max_batches=10" in done.stderr and not done.stdout
    project.pictures("train", 13)
    assert "add -clear" in project.train(LAST, "-nogpu", status=1).stderr
    assert files(project.backup) == before


def test_a_worse_model_never_replaces_the_best(project):
    """The checkpoint is from before the best score, so its state cannot know of it."""
    project.data(saveweights=50)
    project.cfg(max_batches=200, learning_rate=0.004, burn_in=20)
    best_score = max(scores(project.train("-nogpu", "-map").stdout))
    best = project.weights("best")
    project.cfg(max_batches=200, learning_rate=0)
    done = project.train("backup/net_50.weights", "-nogpu", "-map")
    assert max(scores(done.stdout)) < best_score and project.weights("best") == best
    assert f"the best mAP so far is {100 * best_score:.2f} %" in done.stderr


def test_a_best_that_is_gone_starts_anew(project):
    project.data(saveweights=50)
    project.cfg(max_batches=200, learning_rate=0.004, burn_in=20)
    project.train("-nogpu", "-map")
    project.backup.rename(project.folder / "old")
    project.cfg(max_batches=200, learning_rate=0)
    (project.folder / "valid.txt").write_text("valid/000.png\n")
    (project.folder / "valid/000.txt").write_text("0 .1 .1 .01 .01\n")  # which nothing will find
    done = project.train("old/net_150.weights", "-nogpu", "-map")
    assert "backup/net_best.weights, with its mAP of" in done.stderr and "best" in project.tags()


def test_the_resume_command_drops_clear_with_its_1(project):
    project.cfg(max_batches=10**6)
    done = project.train("-nogpu", "-clear", 1, "-time_limit_sec", 0.01)
    assert resume_command(done.stderr)[5:] == [LAST, "-nogpu", "-time_limit_sec", "0.01", "-seed", "1"]


def test_a_score_that_was_owed_is_made_up(project):
    """Checkpoints are saved before scoring, so that of iteration 100 is what a kill during the scoring leaves."""
    project.data(saveweights=100)
    project.cfg(max_batches=110)
    expected = scores(project.train("-nogpu", "-map").stdout)
    assert len(expected) == 2
    assert scores(project.train("backup/net_100.weights", "-nogpu", "-map").stdout) == expected


def test_the_printed_seed_repeats_a_run(project):
    first = project.train("-nogpu", seed=None)
    expected = project.weights()
    second = project.train("-nogpu", seed=plan(first.stderr)[0])
    assert project.weights() == expected and plan(second.stderr) == plan(first.stderr)


def test_a_resume_reuses_the_stored_plan_or_warns(halfway):
    path = halfway.backup / "net_5.state"
    state = path.read_bytes()
    path.write_bytes(resealed(state, 108, struct.pack("<ii", 2, 2)))  # as if memory had been short
    assert ". 2 images at once" in halfway.train(FIFTH, "-nogpu").stderr
    path.write_bytes(resealed(state, 100, struct.pack("<Iiii", 7, 2, 4, 4) + b"Some GPU\0"))
    stderr = halfway.train(FIFTH, "-nogpu").stderr
    assert "(4 images at once in bf16 on the Some GPU" in stderr and "planning anew" in stderr
    assert plan(stderr) == plan(halfway.first.stderr)
