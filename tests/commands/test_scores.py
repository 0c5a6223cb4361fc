"""What the mAP is a mean of, and which images and scores may choose the `best` weights."""

import re
import shutil
import struct
import zlib
from pathlib import Path

import pytest
from training import BODY, scores, section

LAST = "backup/net_last.weights"
FIXTURES = Path(__file__).resolve().parents[1] / "resume"
BEST_SCORE_OFFSET = 40  # in a .state file


def drop_class(labels, number):
    for path in labels:
        path.write_text("".join(line for line in path.read_text().splitlines(True) if int(line.split()[0]) != number))


def class_aps(text):
    return [float(ap) / 100 for ap in re.findall(r"ap = (\S+)%", text)]


def as_classifier(project):
    """Returns the words that train it. Each image gets a class in its name."""
    for split in ("train", "valid"):
        names = (project.folder / "shapes.names").read_text().split()
        for number, path in enumerate(sorted((project.folder / split).glob("*.png"))):
            path.rename(path.with_name(f"{number}_{names[number % 3]}.png"))
        listed = sorted((project.folder / split).glob("*.png"))
        (project.folder / f"{split}.txt").write_text("".join(f"{split}/{path.name}\n" for path in listed))
    scoring = section("convolutional", filters=3, size=1, activation="linear") + "[avgpool]\n[softmax]\n"
    project.cfg(BODY + scoring, max_batches=2)
    return ["classifier", "train", "shapes.data", "net.cfg", "-nogpu", "-topk"]


@pytest.fixture(params=["detector", "classifier"])
def command(request, project):
    if request.param == "classifier":
        return as_classifier(project)
    return ["detector", "train", "shapes.data", "net.cfg", "-nogpu", "-map"]


def test_a_class_without_labels_is_not_in_the_mean(darknet, case):
    command = ("detector", "map", "obj.data", "net.cfg", "net.weights", "-nogpu")
    whole = darknet(*command).stdout
    drop_class((case / "images").glob("*.txt"), 2)
    text = darknet(*command).stdout
    ant, bee, _ = class_aps(whole)
    assert float(re.search(r"\(mAP@0.50\) = ([\d.]+)", text)[1]) == pytest.approx((ant + bee) / 2, abs=1e-4)
    assert "over the 2 of 3 classes that have labels" in text and "classes that have labels" not in whole


def test_training_and_its_files_take_the_same_mean(project):
    drop_class((project.folder / "valid").glob("*.txt"), 1)
    text = project.train("-nogpu", "-map", "-iou_thresh", 0.1).stdout
    score = float(re.search(r"mean_average_precision \S+ = (\S+)", text)[1])
    assert score == pytest.approx(sum(class_aps(text)) / 2, abs=1e-4) and score > 0.01
    assert f",{score:.6f},mAP@0.10," in (project.backup / "net_metrics.csv").read_text().splitlines()[-1]
    assert f"mAP@0.10: {100 * score:.2f}%" in (project.backup / "report.html").read_text()


@pytest.mark.parametrize(("line", "message"), [("", "has no `valid` list"), ("vaild = valid.txt\n", "valid")])
def test_scoring_without_a_valid_list_stops(project, command, line, message):
    (project.folder / "shapes.data").write_text(f"names = shapes.names\ntrain = train.txt\n{line}backup = backup\n")
    assert message in project.darknet(*command, status=1).stderr.partition("error: ")[2]
    assert not project.backup.exists()


@pytest.mark.parametrize("valid", ["train.txt", "valid.txt"])
def test_a_score_on_training_images_says_so(project, command, valid):
    project.data(valid=valid)
    told = [
        "images are trained on" in project.darknet(*command).stderr,
        "The validation images are training images" in (project.backup / "report.html").read_text(),
        " on training images," in (project.backup / "net_metrics.csv").read_text().splitlines()[-1],
    ]
    assert told == [valid == "train.txt"] * 3


@pytest.mark.parametrize("has_best", [True, False])
def test_the_best_score_in_a_state_of_version_1_does_not_count(project, has_best):
    project.backup.mkdir()
    state = bytearray((FIXTURES / "net_5.state").read_bytes()[:-4])
    struct.pack_into("<d", state, BEST_SCORE_OFFSET, 0.99)
    for tag in ("last", "best")[: 1 + has_best]:
        shutil.copyfile(FIXTURES / "net_5.weights", project.backup / f"net_{tag}.weights")
        (project.backup / f"net_{tag}.state").write_bytes(state + struct.pack("<I", zlib.crc32(state)))
    flags = ["-nogpu", "-iou_thresh", 0.1]
    own = float(re.search(r"or (\S+) %", project.run("map", LAST, *flags).stdout)[1])
    stderr = project.train(LAST, "-map", *flags).stderr
    assert "Resuming after iteration 5" in stderr and "99.00" not in stderr and "best" in project.tags()
    assert (f"net_best.weights is {own:.2f} %" in stderr) == has_best and own > 0


def test_best_weights_that_cannot_be_scored_are_not_replaced(project):
    project.train("-nogpu", "-map")
    (project.backup / "net_best.weights").write_bytes(cut := project.weights("best")[:-4])
    project.cfg(max_batches=12)
    assert "net_best.weights has no score to beat" in project.train(LAST, "-nogpu", "-map", status=1).stderr
    assert project.weights("best") == cut


def test_a_last_score_that_fails_is_an_error_and_a_resume_makes_up_for_it(project):
    project.cfg(max_batches=90)
    flags = ["-nogpu", "-map", "-cache", 0]
    with project.start(*flags) as run:
        run.reach(1)
        shutil.move(project.folder / "valid", project.folder / "away")
        run.finish(1)
    assert "the final weights could not be validated" in run.stderr and project.tags() == {"last", "final"}
    shutil.move(project.folder / "away", project.folder / "valid")
    assert len(scores(project.train(LAST, *flags).stdout)) == 1
    assert project.weights("best") == project.weights("final")
