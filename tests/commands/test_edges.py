"""Short runs on awkward shapes and labels. scripts/gpu/sanitize.sh repeats them under compute-sanitizer."""

import math

import pytest
from test_recipe import HEAD, NET, PICTURES
from training import conv, log_lines, scores, section

LABELS = [
    "",
    "0 0.5 0.5 1 1\n",
    "0 0.01 0.01 0.02 0.02\n0 0.99 0.99 0.02 0.02\n0 0.95 0.05 0.1 0.1\n0 0.05 0.95 0.1 0.1\n",
    "".join(f"0 {0.1 + i % 5 * 0.2:.1f} {0.1 + i // 5 * 0.2:.1f} 0.2 0.2\n" for i in range(25)),
]
BODY = conv(16) + section("maxpool", size=2, stride=2) + conv(32) + conv(64, stride=2) + conv(13, activation="mish")
PREDICTIONS = section("convolutional", filters=12, size=1, activation="linear")
HEADS = {
    "yolo": section("yolo", classes=1, num=2, anchors="6,6, 20,20", jitter=0.3, max=5, iou_loss="ciou", iou_thresh=0.2),
    "exact": section("yolo", classes=1, num=2, anchors="6,6, 20,20", max=5, **HEAD),
    "region": section("region", classes=1, num=2, anchors="1,1, 4,4", jitter=0.3, max=5, softmax=1),
}


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("yolo", {"width": 44, "height": 26, "mosaic": 1}),
        ("region", {"width": 37, "height": 51, "letter_box": 1}),
        ("exact", {"width": 38, "height": 30, "rotate": 30} | NET | PICTURES),
    ],
    ids=["yolo", "region", "exact"],
)
def test_one_class_odd_sizes_and_boxes_that_are_absent_too_many_or_on_the_border(project, hardware, kind, keys):
    for split in ("train", "valid"):
        project.pictures(split, 7, side=41)
        for i in range(7):
            (project.folder / split / f"{i:03}.txt").write_text(LABELS[i % len(LABELS)])
    (project.folder / "shapes.names").write_text("shape\n")
    project.cfg(BODY + PREDICTIONS + HEADS[kind], max_batches=4, batch=6, subdivisions=2, **keys)
    done = project.train("-map", *hardware)
    losses = [line.loss for line in log_lines(done.stdout)]
    assert "NaN or infinite" not in done.stderr
    assert len(losses) == 4
    assert all(0 < loss < math.inf for loss in losses)
    assert 0 <= scores(done.stdout)[-1] <= 1
