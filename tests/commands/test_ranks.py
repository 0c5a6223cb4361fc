"""Training on several ranks: CPUs under mpirun on loopback, and where there is a GPU, two ranks that share it."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from training import BODY, conv, head, log_lines, section, seen

LAST = "backup/net_last.weights"
TRAIN = ["detector", "train", "shapes.data"]
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}


@pytest.fixture
def mpirun(binary, monkeypatch):
    """The words that come before the binary's in a job of so many ranks."""
    if not shutil.which("mpirun") or b"MPI_Init_thread" not in binary.read_bytes():
        pytest.skip("needs mpirun, and a build with MPI")
    for name, value in OPEN_MPI.items():
        monkeypatch.setenv(name, value)
    return lambda count: ["mpirun", "-n", str(count)]


def values(weights):
    return np.frombuffer(weights, "<f4", offset=20)


def rank_pids(launcher):
    """By rank, of the children of mpirun."""
    children = [
        pid for task in Path(f"/proc/{launcher}/task").iterdir() for pid in (task / "children").read_text().split()
    ]
    rank = re.compile(rb"\0(?:OMPI_COMM_WORLD_RANK|PMI_RANK)=(\d+)")
    return {int(rank.search(Path(f"/proc/{pid}/environ").read_bytes())[1]): int(pid) for pid in children}


def assert_same_run(weights, printed, expected, expected_printed):
    assert weights[:20] == expected[:20] and len(log_lines(printed)) >= 5
    np.testing.assert_allclose(values(weights), values(expected), rtol=0, atol=1e-5)
    np.testing.assert_allclose(log_lines(printed), log_lines(expected_printed), rtol=1e-4)


@pytest.mark.parametrize("count", [2, 4])
def test_ranks_give_the_weights_and_the_score_of_one(project, mpirun, count):
    """Four ranks have three validation images between them."""
    project.pictures("valid", 3)
    layers = BODY + section("dropout", probability=0.2) + conv(16) + conv(16) + "share_index=-1\n" + head()
    project.cfg(layers, 5, batch=16, subdivisions=8, mosaic=1)
    flags = ["-nogpu", "-map", "-iou_thresh", 0.1]
    alone = project.train(*flags)
    expected = project.weights()
    shutil.rmtree(project.backup)
    shared = project.train(*flags, launcher=mpirun(count))
    assert_same_run(project.weights(), shared.stdout, expected, alone.stdout)
    score, expected_score = (done.stdout.partition(" detections_count")[2] for done in (shared, alone))
    assert score == expected_score and re.search(r"TP = [1-9]", score)
    assert shared.stderr.count(f"{count} ranks share batch=16, with {16 // count} images each") == 1
    assert shared.stderr.count("Seed 1, ") == 1 and "warning" not in shared.stderr


def test_ranks_share_muons_work_and_give_the_weights_of_one(project, mpirun, device):
    gpus = "-nogpu" not in device
    if gpus and b"libnccl.so" not in project.binary.read_bytes():
        pytest.skip("built without NCCL")
    layers = BODY + conv(72) + conv(16) + head()
    project.cfg(layers, 5, batch=8, subdivisions=2, muon=1, clip_grad_norm=0.16, eps=0.01)
    alone = project.train(*device)
    expected = project.weights()
    shutil.rmtree(project.backup)
    shared = project.train(*(["-gpus", "0,0", "-precision", "fp32"] if gpus else device), launcher=mpirun(2))
    assert_same_run(project.weights(), shared.stdout, expected, alone.stdout)


def test_too_few_mini_batches_are_split_with_one_warning(project, mpirun):
    project.cfg(max_batches=5, batch=12, subdivisions=4)
    alone = project.train("-nogpu")
    expected = project.weights()
    project.cfg(max_batches=5, batch=12, subdivisions=3)
    shared = project.train("-nogpu", launcher=mpirun(2))
    assert shared.stderr.count("2 ranks cannot share subdivisions=3; training with subdivisions=4") == 1
    assert_same_run(project.weights(), shared.stdout, expected, alone.stdout)


def test_a_signal_to_any_rank_saves_once_and_one_rank_resumes(project, mpirun):
    project.cfg(max_batches=10**5, batch=4, subdivisions=2, learning_rate=1e-5)
    with project.start("-nogpu", launcher=mpirun(2)) as run:
        run.reach(3)
        os.kill(rank_pids(run.process.pid)[1], signal.SIGTERM)
        run.finish(128 + signal.SIGTERM)
    stopped = log_lines(run.stdout)[-1].iteration
    assert run.stderr.count(f"As asked, training stopped after iteration {stopped};") == 1
    assert run.stderr.count("Saved weights to backup/net_last") == 1 + stopped // 1000

    project.cfg(max_batches=stopped + 5, batch=4, subdivisions=2, learning_rate=1e-5)
    rest = project.train(LAST, "-nogpu")
    resumed = project.weights()
    assert log_lines(rest.stdout)[0].iteration == stopped + 1
    alone = project.train("-nogpu")
    assert_same_run(resumed, run.stdout + rest.stdout, project.weights(), alone.stdout)


@pytest.mark.parametrize(
    ("blow", "message"),
    [
        (signal.SIGKILL, r"(?i)rank 1\b.*(signal 9|killed)"),
        (signal.SIGSTOP, r"error: rank 1 on \S+ does not answer.*\n.*-rank_timeout 2 seconds"),
    ],
    ids=["killed", "suspended"],
)
def test_a_lost_rank_is_named_and_the_checkpoint_is_whole(project, mpirun, blow, message):
    project.data(savelast=2)
    project.cfg(max_batches=10**5, batch=4, subdivisions=2, learning_rate=1e-5)
    with project.start("-nogpu", "-rank_timeout", 2, launcher=mpirun(2)) as run:
        run.reach(6)
        os.kill(rank_pids(run.process.pid)[1], blow)
        run.finish(128 + blow if blow == signal.SIGKILL else 1)
    assert re.search(message, run.stdout + run.stderr), run.stderr
    project.cfg(max_batches=log_lines(run.stdout)[-1].iteration + 100, batch=4, subdivisions=2, learning_rate=1e-5)
    assert "Resuming after iteration" in project.train(LAST, "-nogpu").stderr


def test_a_lost_disk_of_images_is_told_once_and_the_run_is_saved(project, mpirun):
    project.cfg(max_batches=10**5, batch=8, subdivisions=2, learning_rate=1e-5)
    with project.start("-nogpu", "-cache", 0, launcher=mpirun(2)) as run:
        run.reach(3)
        (project.folder / "train").rename(project.folder / "unmounted")
        run.finish(1)
    assert "is their disk still there?" in run.stderr and run.stderr.count("To resume: ") == 1
    assert seen(project.weights("last")) == log_lines(run.stdout)[-1].images


@pytest.mark.parametrize("damaged", [["valid/001", "train/004"], ["valid/001", "valid/003", "valid/005"]])
def test_skip_bad_gives_the_result_of_one_rank(project, mpirun, damaged):
    """The second case is all that rank 1 would score."""
    for name in damaged:
        picture = project.folder / f"{name}.png"
        picture.write_bytes(picture.read_bytes()[:100])
    project.cfg(max_batches=5, subdivisions=2)
    flags = ["-nogpu", "-map", "-iou_thresh", 0.1, "-skip_bad"]

    def outcome(done):
        page = (project.backup / "report.html").read_text()
        told = re.findall(r"^warning: .*(?:\n  \S.*)*|Validated \d+ images", done.stderr, re.M)
        return told, done.stdout.partition(" detections_count")[2], re.findall(r"valid/\d+.png", page)

    alone = project.train(*flags)
    weights, expected = project.weights(), outcome(alone)
    shutil.rmtree(project.backup)
    shared = project.train(*flags, launcher=mpirun(2))
    assert outcome(shared) == expected and all(f"{name}.png" in shared.stderr for name in damaged)
    assert_same_run(project.weights(), shared.stdout, weights, alone.stdout)


def test_the_further_figures_of_the_csv_are_those_of_one_rank(project, mpirun):
    project.cfg(max_batches=150, learning_rate=0.01)
    project.train("-nogpu")
    start = shutil.copy(project.backup / "net_final.weights", project.folder / "start.weights")
    project.cfg(max_batches=1, subdivisions=2, learning_rate=1e-9)

    def figures(**options):
        project.train(start, "-clear", "-nogpu", "-map", "-thresh", 0.05, **options)
        cells = (project.backup / "net_metrics.csv").read_text().splitlines()[-1].split(",")
        return [float(cell) for cell in cells[9:] if cell]

    alone = figures()
    assert len(alone) == 5 and min(alone) > 0 and figures(launcher=mpirun(2)) == pytest.approx(alone, rel=1e-4)


def test_skip_bad_stops_if_an_image_is_damaged_on_one_machine_only(project, mpirun, tmp_path_factory):
    copy = shutil.copytree(project.folder, tmp_path_factory.mktemp("second") / "copy")
    (copy / "train/004.png").write_bytes((copy / "train/004.png").read_bytes()[:100])
    words = [project.binary, *TRAIN, "net.cfg", "-nogpu", "-skip_bad"]
    done = project.darknet(*words[1:], ":", "-n", 1, "-wdir", copy, *words, launcher=mpirun(1), status=1)
    assert "in the training images that decode" in done.stderr and not project.tags()


def test_ranks_resume_with_their_best_score_and_stop_together_at_the_time_limit(project, mpirun):
    project.cfg(max_batches=5, batch=4, subdivisions=2)
    project.train("-nogpu", "-map", "-iou_thresh", 0.1)
    project.cfg(max_batches=10**5, batch=4, subdivisions=2)
    done = project.train(LAST, "-nogpu", "-map", "-iou_thresh", 0.1, "-time_limit_sec", 0.3, launcher=mpirun(2))
    assert done.stderr.count("it only gives way to one as good") == done.stderr.count("The time limit") == 1
    assert "cannot be reused" in done.stderr and seen(project.weights()) == log_lines(done.stdout)[-1].images


def run_pair(project, mpirun, first, second):
    """Two ranks with a command line each."""
    words = [[project.binary, *TRAIN, *own, "-nogpu"] for own in (first, second)]
    command = [*mpirun(1), *words[0], ":", *mpirun(1)[1:], *words[1]]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 1 and not project.backup.exists()
    return re.findall(r"^error: .*(?:\n  \S.*)*", done.stderr, re.M)


def test_ranks_with_other_files_or_flags_do_not_start(project, mpirun):
    (project.folder / "other.cfg").write_text((project.folder / "net.cfg").read_text().replace("0.001", "0.002"))
    errors = run_pair(project, mpirun, ["net.cfg"], ["other.cfg", "-map"])
    differences = [re.fullmatch(r"error: rank 1 on \S+ differs from rank 0 on \S+ in (.*);.*", e)[1] for e in errors]
    assert differences == ["the flags", "the cfg", "the validation images or their labels"]


def test_an_error_in_the_inputs_is_told_once(project, mpirun):
    [error] = run_pair(project, mpirun, ["net.cfg"], ["absent.cfg"])
    assert re.fullmatch(r"error: absent.cfg: there is no such cfg file\n  that is on rank 1 on \S+", error)
    project.cfg(batch=3)
    [error] = run_pair(project, mpirun, ["net.cfg"], ["net.cfg"])
    assert error.endswith("2 cannot share it; use batch=4")


def test_a_launcher_that_connects_nothing_is_refused(project, monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    assert re.search("MPI connects none of them|built without MPI", project.train("-nogpu", status=1).stderr)


@pytest.mark.parametrize("launched", [False, True], ids=["forked", "mpirun"])
def test_two_ranks_on_a_gpu_give_the_weights_of_one(project, gpu, request, launched):
    launcher = request.getfixturevalue("mpirun")(2) if launched else []
    if b"libnccl.so" not in project.binary.read_bytes():
        pytest.skip("built without NCCL")
    # Wide enough for several buckets. Batch norm's statistics are still far off, and tanh keeps the boxes sane.
    wide = "".join(conv(filters, activation="tanh") for filters in (256, 512, 16))
    project.cfg(BODY + wide + head(random=1), 5, batch=8, subdivisions=4)
    flags = ["-precision", "fp32", "-map", "-iou_thresh", 0.1]
    alone = project.train(*gpu, *flags)
    expected = project.weights()
    shared = project.train("-gpus", "0,0", *flags, launcher=launcher)
    assert_same_run(project.weights(), shared.stdout, expected, alone.stdout)
    score, expected_score = (
        float(re.findall(r"precision \(mAP@0.10\) = ([\d.]+)", done.stdout)[-1]) for done in (shared, alone)
    )
    assert score == pytest.approx(expected_score, rel=0.02) and score > 0
