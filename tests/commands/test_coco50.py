"""Other people's weights on real photos: Yolo-Fastest on 50 COCO images."""

import re

import pytest

PYCOCOTOOLS_AP50 = 0.3874
DARKNET_MAP = 0.2505  # which counts each class without labels as 0


def test_map_is_within_a_point_of_pycocotools(darknet, shared, hardware):
    model = ("coco50.data", "yolo-fastest-1.1.cfg", "yolo-fastest-1.1.weights")
    text = darknet("detector", "map", *model, *hardware, cwd=shared / "data/coco50").stdout
    score = float(re.search(r"\(mAP@0.50\) = ([\d.]+)", text)[1])
    labelled = int(re.search(r"the (\d+) of 80 classes that have labels", text)[1])
    assert "unique_truth_count = 282 " in text
    assert score == pytest.approx(PYCOCOTOOLS_AP50, abs=0.01)
    assert score * labelled / 80 == pytest.approx(DARKNET_MAP, abs=0.015)
