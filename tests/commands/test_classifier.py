"""`classifier train`, `valid` and `predict`, and the way from a detection data set to a backbone."""

import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import shapes
from common.labels import Box
from training import BODY, conv, head, log_lines, section

ROOT = Path(__file__).resolve().parents[2]
TAIL = section("avgpool") + section("convolutional", filters=3, activation="linear") + section("softmax")
FINAL = "backup/net_final.weights"
ACCURACY = re.compile(r"^(\d+): top 1: (\S+), top (\d+): (\S+)$", re.M)


@pytest.fixture
def classifier(project, darknet):
    """Runs a command in a project whose pictures each show one shape, and have its name in theirs."""
    for split, count in (("train", 90), ("valid", 30)):
        rng, paths = random.Random(split), []
        for i in range(count):
            left, top = rng.randrange(6), rng.randrange(6)
            paths.append(f"{split}/{i}_{list(shapes.SHAPES)[i % 3]}.png")
            picture = shapes.paint(rng, [Box(i % 3, left + 2, top, left + 20, top + 18)], 28, 24)
            shapes.write_png(project.folder / paths[-1], picture)
        (project.folder / f"{split}.txt").write_text("".join(f"{path}\n" for path in paths))
    (project.folder / "long.names").write_text("a circle\na square\na triangle\n")
    project.data(labels="shapes.names", names="long.names", top=2)
    project.cfg(BODY + TAIL, width=16, height=16)
    return lambda command, *words, **options: darknet(
        "classifier", command, "shapes.data", "net.cfg", *words, **options
    )


def predictions(text):
    return [(name, float(score)) for name, score in re.findall(r"^(a \w+): (\d\.\d{6})$", text, re.M)]


def test_it_learns_and_its_backbone_starts_a_detector(project, classifier, darknet, hardware):
    keys = {"width": 24, "height": 24, "batch": 8, "max_crop": 26, "hue": 0.5, "learning_rate": 0.05}
    project.cfg(BODY + conv(16) + TAIL, 300, **keys, policy="poly", power=1)
    done = classifier("train", *hardware, "-topk", "-seed", 1)
    assert [line.iteration for line in log_lines(done.stdout)] == list(range(1, 301))
    scored = ACCURACY.findall(done.stdout)
    assert float(scored[-1][1]) >= 0.9 and scored[-1][2] == "2" and project.tags() == {"best", "last", "final"}
    assert ACCURACY.findall(classifier("valid", FINAL, *hardware).stdout) == scored[-1:]

    darknet("partial", "net.cfg", FINAL, "net.conv.2", 2)
    backbone = (project.folder / "net.conv.2").read_bytes()[20:]
    project.pictures("train", 12)
    project.cfg(BODY + "stopbackward=1\n" + head(), decay=0)
    assert "net.conv.2 holds layers 0 to 1" in project.train("net.conv.2", *hardware).stderr
    first_layer = 4 * (4 * 8 + 8 * 27)
    assert project.weights()[20:][:first_layer] == backbone[:first_layer]


def test_valid_counts_what_predict_prints(project, classifier, device):
    classifier("train", *device, "-seed", 1)
    paths = (project.folder / "valid.txt").read_text()
    ranked = predictions(classifier("predict", FINAL, *device, "-t", 5, stdin=paths).stdout)
    rows = [ranked[i : i + 3] for i in range(0, 90, 3)]
    assert all(sorted(row, key=lambda pair: -pair[1]) == row for row in rows)
    assert [sum(score for _, score in row) for row in rows] == pytest.approx([1] * 30, abs=1e-5)
    places = np.array(
        [[name for name, _ in row].index(f"a {list(shapes.SHAPES)[i % 3]}") for i, row in enumerate(rows)]
    )
    assert set(places) == {0, 1, 2}
    expected = f"29: top 1: {(places < 1).mean():f}, top 2: {(places < 2).mean():f}\n"
    assert classifier("valid", FINAL, *device).stdout == expected
    assert predictions(classifier("predict", FINAL, paths.split()[0], *device).stdout) == rows[0][:2]


def test_every_augmentation_resumes_byte_for_byte(project, classifier, hardware):
    keys = {"mixup": 1, "cutmix": 1, "mosaic": 1, "blur": 3, "angle": 20, "aspect": 0.75, "label_smooth_eps": 0.1}
    project.cfg(BODY + TAIL + section("cost"), 20, batch=8, subdivisions=2, **keys)
    project.data(labels="shapes.names", saveweights=10)
    whole = classifier("train", *hardware, "-seed", 1)
    expected = project.weights()
    rest = classifier("train", "backup/net_10.weights", *hardware, "-threads", 3, "-cache", 0)
    assert log_lines(rest.stdout) == log_lines(whole.stdout)[10:] and project.weights() == expected
    assert "warning" not in whole.stderr + rest.stderr


def test_errors_are_named(project, classifier):
    assert "is a classifier, not a detector" in project.train("-nogpu", status=1).stderr
    classifier("train", "-nogpu")
    done = classifier("predict", FINAL, "-nogpu", stdin="none.png\nvalid/0_circle.png\n", status=1)
    assert len(predictions(done.stdout)) == 2 and "1 of 2 images could not be read" in done.stderr

    with (project.folder / "train.txt").open("a") as listing:
        listing.write("train/000.png\n")
    assert "train.txt:91: train/000.png" in classifier("train", "-nogpu", status=1).stderr
    assert "left out 1 of 91" in classifier("train", "-nogpu", "-skip_bad").stderr
    (project.folder / "shapes.names").write_text("circle\n")
    assert "shapes.names: 1 name, but net.cfg" in classifier("train", "-nogpu", status=1).stderr
    (project.folder / "shapes.data").write_text("train = train.txt\n")
    assert "shapes.data: no labels entry" in classifier("train", "-nogpu", status=1).stderr
    project.cfg()
    assert "is a detector, not a classifier" in classifier("valid", FINAL, "-nogpu", status=1).stderr


def test_the_boxes_of_a_detection_set_become_a_classifiers(project, darknet):
    image = pytest.importorskip("PIL.Image")
    command = [sys.executable, ROOT / "scripts/crop_boxes.py", project.folder / "shapes.data", project.folder / "crops"]
    subprocess.run(command, check=True)
    rows = [
        line.split() for path in sorted(project.folder.glob("train/*.txt")) for line in path.read_text().splitlines()
    ]
    crops = sorted(project.folder.glob("crops/train/*/*.png"), key=lambda path: path.name)
    assert [path.parent.name[0] for path in crops] == [row[0] for row in rows]
    x, y, w, h = (48 * float(value) for value in rows[0][1:])
    box = [round(edge) for edge in (x - w / 2, y - h / 2, x + w / 2, y + h / 2)]
    assert image.open(crops[0]).tobytes() == image.open(project.folder / "train/000.png").crop(box).tobytes()
    assert "is not empty" in subprocess.run(command, capture_output=True, text=True).stderr

    cfg = (ROOT / "cfg/demo-classifier.cfg").read_text()
    (project.folder / "short.cfg").write_text(re.sub(r"(max_batches|burn_in)=\d+", r"\1=1", cfg))
    done = darknet("classifier", "train", "crops/crops.data", "short.cfg", "-nogpu", "-topk")
    assert ACCURACY.search(done.stdout) and "warning" not in done.stderr


@pytest.mark.parametrize("hardware", ["gpu"], indirect=True)
def test_blood_cells_are_told_apart_and_the_backbone_starts_a_detector(darknet, shared, tmp_path, hardware):
    pytest.importorskip("PIL.Image")
    data, cfg = shared / "data/bccd/bccd.data", ROOT / "cfg/demo-classifier.cfg"
    weights = "crops/backup/demo-classifier_final.weights"
    subprocess.run([sys.executable, ROOT / "scripts/crop_boxes.py", data, tmp_path / "crops"], check=True)
    darknet("classifier", "train", "crops/crops.data", cfg, *hardware, "-seed", 1)
    assert (
        float(ACCURACY.search(darknet("classifier", "valid", "crops/crops.data", cfg, weights, *hardware).stdout)[2])
        > 0.95
    )

    darknet("partial", cfg, weights, "demo.conv.5", 5)
    (tmp_path / "short.cfg").write_text(
        re.sub(r"max_batches=\d+", "max_batches=20", (ROOT / "cfg/demo.cfg").read_text())
    )
    done = darknet("detector", "train", data, "short.cfg", "demo.conv.5", *hardware, "-seed", 1)
    assert "demo.conv.5 holds layers 0 to 4" in done.stderr
    assert np.isfinite([line.loss for line in log_lines(done.stdout)]).sum() == 20
