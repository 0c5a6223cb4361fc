"""What `detect` calls the classes, without a .data file."""

import re
import shutil
import struct
from pathlib import Path

import pytest
from PIL import Image
from training import head, section

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def first_class(darknet, binary, tmp_path):
    """The name that an installed program prints for a model that always sees its first class."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "model").mkdir()
    program = shutil.copy(binary, tmp_path / "bin")
    shutil.copytree(ROOT / "data", tmp_path / "share/darknet/data")
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")

    def run(*flags, classes=80, weights="net_final.weights"):
        net = section("net", width=1, height=1, channels=3)
        (tmp_path / "model/net.cfg").write_text(net + head(classes=classes, mask=0, num=1, anchors="1,1"))
        values = [0] * 4 + [9, 9] + [-9] * (classes - 1) + [0.01] * 3 * (classes + 5)
        (tmp_path / weights).write_bytes(struct.pack(f"<3iQ{len(values)}f", 0, 2, 5, 0, *values))
        printed = darknet("detect", "model/net.cfg", weights, "a.png", "-nogpu", *flags, program=program).stdout
        return re.search(r"^(.*): 100%$", printed, re.M)[1]

    return run


def test_only_weights_published_for_coco_get_its_names(first_class):
    assert first_class(weights="yolov4-tiny.weights") == "person"
    assert first_class(weights="yolov4-tiny_final.weights") == "0"
    assert first_class(weights="yolov4-tiny.weights", classes=2) == "0"


def test_the_flag_comes_first_and_then_the_names_of_the_cfg(first_class, tmp_path):
    for path, word in ("model/net.names", "own"), ("model/other.names", "other"):
        (tmp_path / path).write_text("".join(f"{word}_{chr(0x4E00 + i)}\n" for i in range(80)))
    assert first_class(weights="yolov4-tiny.weights").startswith("own_")
    assert first_class("-names", "model/other.names").startswith("other_")


def test_a_file_of_another_name_counts_only_if_it_cannot_be_another_models(first_class, tmp_path):
    (tmp_path / "model/obj.names").write_text("ant\nbee\n")
    assert first_class(classes=2) == "ant"
    assert first_class(classes=1) == "0"
    (tmp_path / "model/other.cfg").touch()
    assert first_class(classes=2) == "0"
