"""Training a model with blocks and an anchor-free head, as YOLOv8, YOLO11 and YOLO26 are."""

import csv
import math
import random
import re
import shutil

import pytest
from test_ranks import assert_same_run, mpirun  # noqa: F401
from training import ANCHOR_FREE, anchor_free, log_lines, scores

NET = {"adamw": 1, "decay": 0.05, "learning_rate": 0.01, "clip_grad_norm": 0.16, "letter_box": 1}
families = pytest.mark.parametrize("family", ANCHOR_FREE)


def terms(stderr):
    """Of each iteration, the head's loss and its terms by name."""
    lines = re.findall(r"^Region \S+ Avg \(IOU: \S+\), count: \d+, (.*)$", stderr, re.M)
    return [{name: float(value) for name, value in re.findall(r"(\w+) = ([^,]+)", line)} for line in lines]


@families
def test_it_learns_to_tell_shapes_apart(project, hardware, family):
    project.pictures("train", 200, side=64)
    project.pictures("valid", 40, side=64)
    project.cfg(
        anchor_free(family), 200, width=48, height=48, batch=8, burn_in=10, policy="sgdr", bn_momentum=0.1, **NET
    )
    done = project.train(*hardware, "-map", "-mAP_epochs", 1000)
    lines = log_lines(done.stdout)
    assert lines[-1].average < lines[0].average / 3
    assert scores(done.stdout)[-1] > 0.7 and "warning" not in done.stderr


@pytest.mark.parametrize(("family", "last"), [("dfl", "dfl"), ("one-to-one", "l1")])
def test_the_log_names_the_loss_terms_and_the_metrics_have_their_sum(project, family, last):
    project.cfg(anchor_free(family), 3, **NET)
    done = project.train("-nogpu", "-map")
    with (project.backup / "net_metrics.csv").open() as file:
        rows = list(csv.DictReader(line for line in file if not line.startswith("#")))
    for line, head, row in zip(log_lines(done.stdout), terms(done.stderr), rows, strict=True):
        assert list(head) == ["loss", "box", "cls", last] and min(head.values()) > 0
        total = head["box"] + head["cls"] + head[last]
        assert [head["loss"], line.loss, float(row["loss"])] == pytest.approx([total] * 3, rel=1e-5)
    assert len(rows) == 3 and "Confusion" in (project.backup / "report.html").read_text()


@families
def test_it_repeats_and_resumes_byte_for_byte(project, hardware, family):
    project.data(saveweights=4)
    project.cfg(anchor_free(family), 10, batch=8, subdivisions=2, mosaic=1, ema_alpha=0.9, ema_final=1, **NET)
    whole, expected = log_lines(project.train(*hardware).stdout), project.weights()
    rest = project.train("backup/net_4.weights", *hardware)
    assert log_lines(rest.stdout) == whole[4:] and "warning" not in rest.stderr
    assert project.weights() == expected
    assert project.trained(*hardware) == expected


def test_a_changed_limit_on_the_gradient_is_noticed_on_resuming(project):
    project.data(saveweights=2)
    project.cfg(max_batches=4, clip_grad_norm=0.1)
    clipped = project.trained("-nogpu")
    project.cfg(max_batches=4, clip_grad_norm=0.2)
    assert "the rules of the update has changed" in project.train("backup/net_2.weights", "-nogpu").stderr
    assert project.weights() != clipped


@families
@pytest.mark.parametrize("where", ["cpu", "gpu"])
def test_two_ranks_give_the_weights_of_one(project, request, family, where):
    """One process runs four mini-batches, and on a GPU all at once. SGD, because Adam magnifies the rounding."""
    if where == "gpu":
        alone, shared, launcher = request.getfixturevalue("gpu"), ["-gpus", "0,0"], []
        if b"libnccl.so" not in project.binary.read_bytes():
            pytest.skip("built without NCCL")
    else:
        alone, shared, launcher = ["-nogpu"], ["-nogpu"], request.getfixturevalue("mpirun")(2)
    project.cfg(anchor_free(family), 5, batch=16, subdivisions=4, learning_rate=0.01, clip_grad_norm=0.16)
    printed, expected = project.train(*alone, "-precision", "fp32").stdout, project.weights()
    shutil.rmtree(project.backup)
    done = project.train(*shared, "-precision", "fp32", launcher=launcher)
    assert_same_run(project.weights(), done.stdout, expected, printed)


@families
def test_one_channel_and_thousands_of_boxes_in_an_image(project, device, family):
    """The last label counts too: it lies apart from the others, and so adds to the assigned predictions."""
    rng = random.Random(1)
    project.pictures("train", 2)
    small = "".join(f"0 {rng.uniform(0.05, 0.3):.4f} {rng.uniform(0.05, 0.95):.4f} 0.05 0.05\n" for _ in range(3000))
    counts = []
    for labels in (small, small + "1 0.75 0.5 0.4 0.9\n"):
        for picture in ("000", "001"):
            (project.folder / "train" / f"{picture}.txt").write_text(labels)
        project.cfg(anchor_free(family, jitter=0), 2, width=64, height=64, channels=1, batch=2, flip=0, **NET)
        done = project.train(*device)
        assert all(0 < line.loss < math.inf for line in log_lines(done.stdout)) and "NaN" not in done.stderr
        counts.append(int(re.search(r"count: (\d+)", done.stderr)[1]))
    assert 0 < counts[0] < counts[1]
