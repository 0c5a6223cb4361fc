"""What may go wrong around a run: the backup folder, the disk, the images and the loss."""

import os
import re
import resource
import shutil
import signal
import subprocess

import pytest
from training import BODY, head, log_lines, scores, seen

LAST = "backup/net_last.weights"


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_a_missing_backup_folder_is_created(project):
    project.data(backup="runs/a b/1/")
    project.train("-nogpu")
    assert (project.folder / "runs/a b/1/net_final.weights").exists()


def test_a_backup_folder_that_cannot_be_made_stops_before_training(project):
    project.data(backup="train.txt/run")
    done = project.train("-nogpu", status=1)
    assert "train.txt/run" in done.stderr and "Not a directory" in done.stderr and not done.stdout


@pytest.fixture
def on_small_disk(project):
    """Trains with a file system of its own as the backup folder, whose files are then copied to `kept`."""
    project.backup.mkdir()
    mount = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if (
        not shutil.which("unshare")
        or subprocess.run([*mount, "mount -t tmpfs none backup"], cwd=project.folder).returncode
    ):
        pytest.skip("cannot mount a file system in a namespace of the test's own")

    def train(options, status):
        script = f'mount -t tmpfs -o {options} none backup && "$@"; status=$?; cp -r backup kept; exit $status'
        command = ["sh", project.binary, "detector", "train", "shapes.data", "net.cfg", "-nogpu"]
        return project.darknet(*mount[1:], script, *command, program=mount[0], status=status)

    return train


def test_a_read_only_backup_folder_stops_before_training(on_small_disk):
    done = on_small_disk("ro", status=1)
    assert "backup: cannot write into the folder: Read-only file system" in done.stderr and not done.stdout


def test_a_disk_that_fills_up_keeps_the_checkpoints_that_it_has(project, on_small_disk):
    project.data(saveweights=2)
    done = on_small_disk("size=72k", status=1)  # for four checkpoints, the metrics and the record
    assert done.stderr.index("will not fit") < done.stderr.index("Region")
    assert re.search(r"warning: backup/net_\w+.weights was not saved.*\n.*No space left on device", done.stderr)
    assert "error: backup/net_final.weights was not saved" in done.stderr and len(log_lines(done.stdout)) == 10
    kept = files(project.folder / "kept")
    assert set(kept) - {"net_metrics.csv", "net_run.cfg"} == {
        f"net_{tag}.{kind}" for tag in (2, 4, 6, "last") for kind in ("weights", "state")
    }
    assert "Resuming after iteration 4" in project.train("kept/net_last.weights", "-nogpu").stderr


def test_saving_is_tried_again_once_there_is_room(project):
    project.data(saveweights=100, savelast=1000)
    project.cfg(max_batches=300)
    expected = project.trained("-nogpu"), project.weights(100)
    shutil.rmtree(project.backup)
    with project.start("-nogpu", stderr=subprocess.STDOUT) as run:
        run.reach(1)
        before = resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (1000, before[1]))
        while b"will try again" not in run.process.stdout.readline():
            assert run.process.poll() is None
        assert {path.name for path in project.backup.glob("net_*")} <= {"net_metrics.csv", "net_run.cfg"}
        resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, before)
        run.finish(0)
    assert (project.weights(), project.weights(100)) == expected


@pytest.mark.parametrize("room_returns", [True, False])
def test_the_best_weights_outlast_a_long_failure_to_write(project, room_returns):
    project.data(saveweights=100, savelast=20)
    project.cfg(max_batches=300)
    project.train("-nogpu")
    expected = project.weights(100)
    shutil.rmtree(project.backup)
    with project.start("-nogpu", "-map", "-mAP_epochs", 1, "-cache", 0, stderr=subprocess.STDOUT) as run:
        run.reach(1)
        (project.backup / "net_best.weights").mkdir()
        run.reach(101)
        (project.folder / "valid/001.png").unlink()  # so that no later score replaces the first
        run.reach(201)
        if room_returns:
            (project.backup / "net_best.weights").rmdir()
        run.finish(1)
    assert run.stdout.count("net_best.weights was not saved after iteration 100") > 2
    assert "no mAP after iteration 300" in run.stdout
    assert ("net_best.weights was not saved" in run.stdout.partition("error: ")[2]) != room_returns
    assert "final" in project.tags()
    if room_returns:
        assert project.weights("best") == expected
        assert "Resuming after iteration 100" in project.train("backup/net_best.weights", "-nogpu").stderr


def test_a_diverged_run_stops_and_leaves_the_last_good_checkpoint(project, hardware):
    project.data(saveweights=5)
    project.cfg(max_batches=100, policy="steps", steps=11, scales=1e30)
    done = project.train(*hardware, status=1)
    assert re.search(r"warning: iteration 1[23]: the (loss|gradient) of layer \d is NaN or infinite", done.stderr)
    assert re.search(
        r"error: training has diverged: up to iteration 4\d, .* layer \d, at a learning rate of 1e\+27", done.stderr
    )
    assert f"the last good checkpoint is {LAST}, of iteration 10" in done.stderr
    assert project.tags() == {"5", "10", "last"} and project.weights("last") == project.weights(10)
    assert "nan avg" not in done.stdout


def test_a_run_that_diverges_at_its_end_has_no_final_weights(project):
    project.cfg(policy="steps", steps=5, scales=1e30)
    stderr = project.train("-nogpu", status=1).stderr
    assert "diverged" in stderr and "no checkpoint to resume from" in stderr and project.tags() == set()


def test_an_empty_average_is_not_nan(project):
    for label in sorted((project.folder / "train").glob("*.txt"))[1:]:
        label.write_text("")
    done = project.train("-nogpu")
    assert "count: 0," in done.stderr and not re.search(r"\bnan\b", done.stdout + done.stderr)


def test_a_new_run_moves_the_old_one_aside(project):
    project.data(saveweights=5)
    project.train("-nogpu", "-map")
    old = files(project.backup)
    others = {"net_2_last.weights": b"another cfg's", "net_notes.txt": b"the user's"}
    for name, content in others.items():
        (project.backup / name).write_bytes(content)
    assert "to backup/net-old-1" in project.train("-nogpu", seed=2).stderr
    assert files(project.backup / "net-old-1") == old and others.items() <= files(project.backup).items()
    assert "to backup/net-old-2" in project.train("-nogpu", seed=3).stderr


def test_the_starting_weights_stay_and_are_never_lost(project):
    project.train("-nogpu", "-map")
    old = files(project.backup)
    project.train("backup/net_best.weights", "-nogpu", "-clear")
    assert project.weights("best") == old["net_best.weights"]
    assert files(project.backup / "net-old-1") == old


def test_a_run_that_cannot_start_moves_nothing(project):
    project.train("-nogpu")
    picture = project.folder / "train/003.png"
    picture.write_bytes(picture.read_bytes()[:100])
    assert "train/003.png" in project.train("-nogpu", status=1).stderr
    assert sorted(os.listdir(project.backup)) == [
        "chart.png",
        "net_final.state",
        "net_final.weights",
        "net_last.state",
        "net_last.weights",
        "net_metrics.csv",
        "net_run.cfg",
        "report.html",
    ]


def test_a_run_that_is_still_going_is_left_alone(project):
    project.data(saveweights=5)
    project.cfg(max_batches=100)
    with project.start("-nogpu") as run:
        run.reach(12)
        assert "another run is still saving backup/net_*.weights" in project.train("-nogpu", status=1).stderr
        run.finish(0)
    assert len(project.tags()) == 22 and not list(project.backup.glob("net-old*"))


@pytest.mark.parametrize(
    ("name", "content"), [("valid.txt", None), ("valid/002.txt", b"7 .5 .5 .1 .1"), ("valid/002.png", slice(100))]
)
def test_an_invalid_validation_list_stops_before_training(project, name, content):
    path = project.folder / name
    if content is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[content] if isinstance(content, slice) else content)
    done = project.train("-nogpu", "-map", status=1)
    assert name in done.stderr and not done.stdout
    project.train("-nogpu")


def test_an_image_that_vanishes_gives_one_warning(project):
    project.cfg(max_batches=100)
    with project.start("-nogpu", "-cache", 0) as run:
        run.reach(1)
        (project.folder / "train/003.png").unlink()
        run.finish(0)
    assert len(re.findall(r"^warning: .*train/003.png", run.stderr, re.M)) == 1


def test_a_lost_disk_of_images_saves_and_stops(project, hardware):
    project.cfg(max_batches=1000, batch=8, subdivisions=2)
    with project.start(*hardware, "-cache", 0) as run:
        run.reach(3)
        (project.folder / "train").rename(project.folder / "unmounted")
        run.finish(1)
    last = log_lines(run.stdout)[-1]
    assert "is their disk still there?" in run.stderr and f"{LAST}, of iteration {last.iteration}" in run.stderr
    assert seen(project.weights("last")) == last.images


def test_training_goes_on_when_scoring_fails(project):
    project.cfg(max_batches=200)
    picture, away = project.folder / "valid/001.png", project.folder / "away.png"
    with project.start("-nogpu", "-map", "-mAP_epochs", 1, "-cache", 0) as run:
        run.reach(1)
        picture.rename(away)
        run.reach(101)
        away.rename(picture)
        run.finish(0)
    assert re.search(r"warning: no mAP after iteration 100; training goes on.*\n.*valid/001.png", run.stderr)
    assert len(scores(run.stdout)) == 1 and project.tags() == {"last", "best", "final"}


def test_a_checkpoint_is_saved_before_scoring(project):
    project.cfg(max_batches=200)
    with project.start("-nogpu", "-map") as run:
        run.reach(101)
        run.process.send_signal(signal.SIGTERM)
        run.finish(128 + signal.SIGTERM)
    assert re.findall(r"Saved weights to backup/net_(\w+)", run.stderr) == ["last", "best", "last"]


@pytest.mark.parametrize("key", ["stopbackward", "train_only_bn"])
def test_freezing_layers_that_no_weights_fill_stops(project, darknet, key):
    project.train("-nogpu")
    for layers in 1, 2:
        darknet("partial", "net.cfg", "backup/net_final.weights", f"conv.{layers}", layers)
    project.cfg(BODY + f"{key}=1\n" + head(), max_batches=1)
    assert f"{key}=1: freezes layers 0 to 1 at random weights" in project.train("-nogpu", status=1).stderr
    assert f"{key}=1: freezes layers 1 to 1 at random weights" in project.train("conv.1", "-nogpu", status=1).stderr
    assert "freezes" not in project.train("conv.2", "-nogpu").stderr
    assert "so `train` needs weights that hold them" in project.run("check", "-nogpu").stderr
    project.cfg(BODY + head(**{key: 1}), max_batches=1)
    assert f"{key}=1: freezes every layer" in project.train("conv.2", "-nogpu", status=1).stderr
