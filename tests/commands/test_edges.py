"""Short runs on awkward shapes and labels. scripts/gpu/sanitize.sh repeats them under compute-sanitizer."""

import json
import math
import re
from itertools import accumulate

import pytest
from PIL import Image, ImageDraw
from test_recipe import HEAD, NET, PICTURES
from training import ANCHOR_FREE, anchor_free, conv, log_lines, section

LABELS = [
    "",
    "0 0.5 0.5 1 1\n",
    "0 0.01 0.01 0.02 0.02\n0 0.99 0.99 0.02 0.02\n0 0.95 0.05 0.1 0.1\n0 0.05 0.95 0.1 0.1\n",
    # They differ in size, so that no two overlap a large detection equally.
    "".join(f"0 {0.1 + i % 5 * 0.2:.1f} {0.1 + i // 5 * 0.2:.1f} {0.2 - i / 500:.3f} 0.2\n" for i in range(25)),
]
BODY = conv(16) + section("maxpool", size=2, stride=2) + conv(32) + conv(64, stride=2) + conv(13, activation="mish")
PREDICTIONS = section("convolutional", filters=12, size=1, activation="linear")
HEADS = {
    "yolo": section("yolo", classes=1, num=2, anchors="6,6, 20,20", jitter=0.3, max=5, iou_loss="ciou", iou_thresh=0.2),
    "exact": section("yolo", classes=1, num=2, anchors="6,6, 20,20", max=5, **HEAD),
    "region": section("region", classes=1, num=2, anchors="1,1, 4,4", jitter=0.3, max=5, softmax=1),
}
MODELS = {kind: BODY + PREDICTIONS + head for kind, head in HEADS.items()}
MODELS |= {family: anchor_free(family, classes=1) for family in ANCHOR_FREE}
ANCHOR_FREE_NET = NET | {"clip_grad_norm": 0.16}
BN_MOMENTUM = 0.3  # or the running statistics lag, and the scores saturate and tie
ITERATIONS = 80  # enough to find some boxes, without which the comparison of the mAP would show nothing
IOU_THRESH = 0.1  # at which a network that has hardly been trained finds a good share of the boxes


def draw_objects(path, labels):
    """So that there is something to learn. Otherwise a change of rounding decides whether any box is found."""
    with Image.open(path) as picture:
        for line in labels.splitlines():
            x, y, w, h = (float(number) * picture.width for number in line.split()[1:])
            ImageDraw.Draw(picture).ellipse((x - w / 2, y - h / 2, x + w / 2, y + h / 2), outline="white")
        picture.save(path)


def iou(a, b):
    w, h = (
        max(min(a[i] + a[i + 2] / 2, b[i] + b[i + 2] / 2) - max(a[i] - a[i + 2] / 2, b[i] - b[i + 2] / 2), 0)
        for i in (0, 1)
    )
    return w * h / (a[2] * a[3] + b[2] * b[3] - w * h)


def average_precision(frames, labels):
    """Over all points, from the JSON of `detector test` and the text of each image's label file."""
    boxes = [[tuple(map(float, line.split()[1:])) for line in text.splitlines()] for text in labels]
    detections = [
        (found["confidence"], image, list(found["relative_coordinates"].values()))
        for image, frame in enumerate(frames)
        for found in frame["objects"]
    ]
    matched, hits = set(), []
    for _, image, detection in sorted(detections, reverse=True):
        overlap, best = max(((iou(detection, box), box) for box in boxes[image]), default=(0, None))
        hits.append(overlap > IOU_THRESH and (image, best) not in matched)
        if hits[-1]:
            matched.add((image, best))
    precisions = [count / rank for rank, count in enumerate(accumulate(hits), 1)]
    return sum(max(precisions[i:]) for i, hit in enumerate(hits) if hit) / sum(map(len, boxes))


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("yolo", {"width": 44, "height": 26, "mosaic": 1}),
        ("region", {"width": 37, "height": 51, "letter_box": 1}),
        ("exact", {"width": 38, "height": 30, "rotate": 30} | NET | PICTURES),
        ("dfl", {"width": 88, "height": 56, "muon": 1, "mosaic_mixup": 0.5} | ANCHOR_FREE_NET | PICTURES),
        ("one-to-one", {"width": 56, "height": 88, "letter_box": 1} | ANCHOR_FREE_NET),
    ],
    ids=["yolo", "region", "exact", "dfl", "one-to-one"],
)
def test_one_class_odd_sizes_and_boxes_that_are_absent_too_many_or_on_the_border(project, hardware, kind, keys):
    labels = [LABELS[i % len(LABELS)] for i in range(7)]
    for split in ("train", "valid"):
        project.pictures(split, len(labels), side=41)
        for i, text in enumerate(labels):
            (project.folder / split / f"{i:03}.txt").write_text(text)
            draw_objects(project.folder / split / f"{i:03}.png", text)
    (project.folder / "shapes.names").write_text("shape\n")
    project.cfg(MODELS[kind], max_batches=ITERATIONS, batch=6, subdivisions=2, bn_momentum=BN_MOMENTUM, **keys)
    done = project.train("-map", "-iou_thresh", IOU_THRESH, *hardware)
    losses = [line.loss for line in log_lines(done.stdout)]
    assert "NaN or infinite" not in done.stderr
    assert len(losses) == ITERATIONS
    assert all(0 < loss < math.inf for loss in losses)

    flags = ("-thresh", 0.005, "-dont_show", "-out", "found.json", *hardware)
    project.run("test", "backup/net_final.weights", *flags, stdin=(project.folder / "valid.txt").read_text())
    expected = average_precision(json.loads((project.folder / "found.json").read_text()), labels)
    printed = float(re.findall(r"mean_average_precision .* = (\S+)", done.stdout)[-1])
    assert expected > 0.02
    assert printed == pytest.approx(expected, rel=0.02)
