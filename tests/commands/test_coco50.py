"""Other people's weights on real photos: Yolo-Fastest on 50 COCO images."""

import os
import re
from pathlib import Path

import pytest

DARKNET_MAP = 0.2505


def measure(darknet, shared, flags, **options):
    model = ("coco50.data", "yolo-fastest-1.1.cfg", "yolo-fastest-1.1.weights")
    text = darknet("detector", "map", *model, *flags, cwd=shared / "data/coco50", **options).stdout
    return float(re.search(r"\(mAP@0.50\) = ([\d.]+)", text)[1]), text


def test_map_at_the_defaults(darknet, shared, hardware):
    score, text = measure(darknet, shared, hardware)
    assert "unique_truth_count = 282 " in text
    assert score == pytest.approx(DARKNET_MAP, abs=0.015)


def test_map_with_darknets_jpeg_decoder(darknet, shared, device):
    if not os.environ.get("DARKNET_STB"):
        pytest.skip("DARKNET_STB does not name a binary built with stb_image")
    score, _ = measure(darknet, shared, device, program=Path(os.environ["DARKNET_STB"]).resolve())
    assert score == pytest.approx(DARKNET_MAP, abs=0.001)
