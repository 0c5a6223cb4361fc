"""The files of cfg/ describe the published networks."""

import re
from pathlib import Path

import pytest
from common.cfg_file import read_cfg

ROOT = Path(__file__).resolve().parents[2]
FAMILIES = ["yolov5u", "yolov8", "yolo11", "yolo26"]  # blocks_test.cpp holds these to their published sizes
OUR_OWN = ["resnet18", "resnet18-p2", "resnet50"]
NAMES = sorted({path.stem for path in (ROOT / "cfg").glob("*.cfg")} - {"demo", "demo-classifier", *FAMILIES, *OUR_OWN})


def by_value(section):
    """Makes .1 equal 0.1. Some published files have batch=1, for inference; ours are ready to train."""
    return {
        key: value if value[0].isalpha() else [float(number) for number in value.split(",")]
        for key, value in section.items()
        if key not in ("batch", "subdivisions")
    }


def weights_size(sections):
    channels, floats = [], 0
    for layer in sections[1:]:
        count = channels[-1] if channels else int(sections[0]["channels"])
        if layer["type"] == "convolutional":
            per_filter = count * int(layer["size"]) ** 2 + (4 if "batch_normalize" in layer else 1)
            count = int(layer["filters"])
            floats += count * per_filter
        elif layer["type"] == "route":
            count = sum(channels[int(i)] for i in layer["layers"].split(",")) // int(layer.get("groups", 1))
        elif layer["type"] == "reorg":
            count *= int(layer["stride"]) ** 2
        channels.append(count)
    return 20 + 4 * floats


@pytest.mark.parametrize("name", NAMES)
def test_sections_equal_the_published_ones(name, shared):
    published = shared / "darknet" / "cfg"
    ours, theirs = (read_cfg(folder / f"{name}.cfg") for folder in (ROOT / "cfg", published))
    assert ours[0]["batch"] == "64"
    assert list(map(by_value, ours)) == list(map(by_value, theirs))
    assert f"{name}.cfg\t{len(ours) - 1}\t{weights_size(ours)}" in (published / "sizes.tsv").read_text().splitlines()


def test_the_download_script_expects_the_size_of_each_cfg():
    expected = re.findall(r"(\S+)\) bytes=(\d+)", (ROOT / "scripts" / "get_weights.sh").read_text())
    assert dict(expected) == {name: str(weights_size(read_cfg(ROOT / "cfg" / f"{name}.cfg"))) for name in NAMES}


@pytest.mark.parametrize("name", [*NAMES, "demo", "demo-classifier"])
def test_comments_number_the_layers(name):
    cfg = ROOT / "cfg" / f"{name}.cfg"
    numbers = re.findall(r"^# (\d+): .*\n\[", cfg.read_text(), re.MULTILINE)
    assert list(map(int, numbers)) == list(range(len(read_cfg(cfg)) - 1))


@pytest.mark.parametrize("name", [*FAMILIES, *OUR_OWN])
def test_comments_number_the_blocks(name):
    cfg = ROOT / "cfg" / f"{name}.cfg"
    numbers = re.findall(r"^\[\w+\]  # (\d+)$", cfg.read_text(), re.MULTILINE)
    assert list(map(int, numbers)) == list(range(len(read_cfg(cfg)) - 1))


def test_the_resnet_with_a_fourth_level_shares_all_before_it():
    plain, finer = (read_cfg(ROOT / "cfg" / f"{name}.cfg") for name in ("resnet18", "resnet18-p2"))
    assert finer[:16] == plain[:16]


@pytest.mark.parametrize(("name", "classes"), [("voc", 20), ("coco", 80)])
def test_data_files_have_a_name_for_each_class(name, classes):
    data = dict(re.findall(r"^(\w+) = (.*)", (ROOT / "cfg" / f"{name}.data").read_text(), re.MULTILINE))
    assert len(set((ROOT / data["names"]).read_text().splitlines())) == int(data["classes"]) == classes
