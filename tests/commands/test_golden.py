"""The commands against what Darknet printed and wrote for tests/golden/cli."""

import json
import re

import pytest

PIXELS = 1e-3
SCORE = 1e-5
MODEL = ("net.cfg", "net.weights")


def assert_same_rows(rows, expected, tolerances):
    """The order of rows is a by-product of sorting, so each expected row claims any one that is close enough."""
    assert len(rows) == len(expected)
    left = list(rows)
    for want in expected:
        close = (row for row in left if all(abs(a - b) <= t for a, b, t in zip(row, want, tolerances, strict=True)))
        match = next(close, None)
        assert match, f"nothing matches {want}"
        left.remove(match)


def number_rows(path):
    return [[float(field) for field in line.split()] for line in path.read_text().splitlines()]


def coco_rows(path):
    return [[row["image_id"], row["category_id"], *row["bbox"], row["score"]] for row in json.loads(path.read_text())]


def object_rows(frame):
    return [[o["class_id"], *o["relative_coordinates"].values(), o["confidence"]] for o in frame["objects"]]


def layout(path):
    """The lines without what differs between objects, and without the keys that Darknet lacks."""
    text = re.sub(r', "box":\{.*?\}|(?<=png"), "width":\d+, "height":\d+', "", path.read_text())
    return [re.sub(r'-?[\d.]+|"name":"\w+"', "", line) for line in text.splitlines()]


@pytest.mark.parametrize("points", [0, 11, 101])
def test_map(darknet, case, device, points):
    printed = darknet("detector", "map", "obj.data", *MODEL, "-points", points, *device).stdout
    expected = (case / f"expected/map_points{points}.txt").read_text()
    score = re.compile(r"(?<=\(mAP@0.50\) = )[\d.]+")
    assert score.sub("", printed).split("\n At -thresh")[0] == score.sub("", expected)
    assert float(score.search(printed)[0]) == pytest.approx(float(score.search(expected)[0]), abs=SCORE)


def test_valid_voc(darknet, case, device):
    darknet("detector", "valid", "obj.data", *MODEL, *device)
    files = [f"comp4_det_test_{name}.txt" for name in ("ant", "bee", "cow")]
    assert sorted(path.name for path in (case / "results").iterdir()) == files
    for name in files:
        ours, theirs = case / "results" / name, case / "expected" / name
        assert_same_rows(number_rows(ours), number_rows(theirs), [0, SCORE, *[PIXELS] * 4])
        assert ours.read_text().startswith("000003 ")


def test_valid_coco(darknet, case, device):
    darknet("detector", "valid", "coco.data", *MODEL, *device)
    ours, theirs = case / "results/coco_results.json", case / "expected/coco_results.json"
    assert_same_rows(coco_rows(ours), coco_rows(theirs), [0, 0, *[PIXELS] * 4, SCORE])
    assert layout(ours) == layout(theirs)


def clipped_labels(path):
    """The class and the edges of each box within the image, in order."""
    rows = []
    for line in path.read_text().splitlines():
        kind, x, y, w, h = map(float, line.split())
        rows.append([kind, max(x - w / 2, 0), max(y - h / 2, 0), min(x + w / 2, 1), min(y + h / 2, 1)])
    return sorted(rows, key=lambda row: (row[0], sum(row)))


def test_test(darknet, case, device):
    old_labels = (case / "images/000010.txt").read_bytes()
    flags = ["-dont_show", "-ext_output", "-out", "result.json", "-save_labels", "-overwrite", *device]
    done = darknet("detector", "test", "obj.data", *MODEL, *flags, stdin=(case / "list.txt").read_text())

    expected = re.sub(r" Detection layer: .*", "", (case / "expected/test_stdout.txt").read_text())
    timing = re.compile(r"(?<=Predicted in )\d+\.\d{6}")
    assert timing.sub("", done.stdout) == timing.sub("", expected) + "\n"

    ours, theirs = case / "result.json", case / "expected/result.json"
    assert layout(ours) == layout(theirs)
    for frame, want in zip(json.loads(ours.read_text()), json.loads(theirs.read_text()), strict=True):
        assert (frame["frame_id"], frame["filename"]) == (want["frame_id"], want["filename"])
        assert_same_rows(object_rows(frame), object_rows(want), [0, *[SCORE] * 5])
        assert all(o["name"] == ("ant", "bee", "cow")[o["class_id"]] for o in frame["objects"])

    # Darknet leaves its labels unclipped. Both files have four decimals.
    saved, darknets = (
        clipped_labels(case / name) for name in ("images/000010.txt", "expected/saved_labels_000010.txt")
    )
    assert saved == [pytest.approx(row, abs=1.5e-4) for row in darknets]
    assert (case / "images/000010.txt.bak").read_bytes() == old_labels

    assert (case / "predictions.jpg").read_bytes().startswith(b"\xff\xd8")
    assert done.stderr.count("predictions.jpg") == 1
