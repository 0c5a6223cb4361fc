"""Other people's weights on real photos: Yolo-Fastest and YOLO11n on 50 COCO images."""

import os
import re
from pathlib import Path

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


@pytest.mark.skipif(not os.environ.get("DARKNET_YOLO11N"), reason="DARKNET_YOLO11N does not name a trained yolo11n.pt")
def test_the_imported_yolo11n_scores_as_in_ultralytics(darknet, shared, tmp_path, hardware):
    darknet("import", Path(os.environ["DARKNET_YOLO11N"]).resolve(), "net")
    model = ("coco50.data", tmp_path / "net.cfg", tmp_path / "net.weights")
    text = darknet("detector", "map", *model, "-coco", *hardware, cwd=shared / "data/coco50").stdout
    ap, ap50, *_ = map(float, re.findall(r"\] = (\S+)", text))
    assert (ap, ap50) == pytest.approx((0.525, 0.664), abs=0.015)
