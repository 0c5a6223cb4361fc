"""`detector init -weights`: what is kept of a trained model."""

import json
import random
import re

import numpy as np
import pytest
from common.cfg_file import read_cfg
from PIL import Image
from random_weights import write_random_weights
from training import BODY, NET, conv, head, log_lines, section, seen

# Anchor 0 is in no mask, as in yolov4-tiny.
YOLO = {"num": 4, "anchors": "2,2, 5.5,7, 9,6, 14,15", "scale_x_y": 1.2}
LAYERS = {
    "yolo": BODY + head(**YOLO, mask="2,3") + section("route", layers=0) + head(**YOLO, mask=1),
    "region": BODY + head("region", classes=3, num=2, anchors="1.5,1, 3,4"),
}


@pytest.fixture
def model(tmp_path):
    """Writes old.cfg, old.weights and old.names."""

    def write(layers=LAYERS["yolo"]):
        (tmp_path / "old.cfg").write_text(section("net", **NET, interpolation="area") + layers)
        (tmp_path / "old.names").write_text("ant\nbee\ncow\n")
        write_random_weights(tmp_path / "old.cfg", tmp_path / "old.weights", np.random.default_rng(1))

    write()
    return write


@pytest.fixture
def init(darknet, tmp_path, model):
    """Makes `out` from wide images of these classes, and returns the sections of its cfg."""

    def run(names, *flags, weights="old.weights"):
        (tmp_path / "set").mkdir()
        (tmp_path / "set/classes.txt").write_text(names.replace(" ", "\n"))
        for i in range(5):
            Image.frombytes("RGB", (128, 32), random.Random(i).randbytes(128 * 32 * 3)).save(tmp_path / f"set/{i}.png")
            boxes = (f"{c} .5 .5 .{2 + c} .{3 + i}\n" for c in range(len(names.split())))
            (tmp_path / f"set/{i}.txt").write_text("".join(boxes))
        darknet("detector", "init", "set", "out", "-model", "old.cfg", *["-weights", weights] * bool(weights), *flags)
        return read_cfg(tmp_path / "out/model.cfg")

    return run


@pytest.fixture
def boxes(darknet, tmp_path):
    """Of each class by its name, before and after."""

    def of(cfg, weights):
        darknet("detect", cfg, weights, "set/0.png", "-nogpu", "-thresh", 0.2, "-out", "found.json")
        found = {}
        for one in json.loads((tmp_path / "found.json").read_text())[0]["objects"]:
            found.setdefault(one["name"], set()).add((one["confidence"], *one["relative_coordinates"].values()))
        return found

    return lambda: (of("old.cfg", "old.weights"), of("out/model.cfg", "out/start.weights"))


@pytest.mark.parametrize("kind", LAYERS)
@pytest.mark.parametrize("names", ["ant bee cow", "cow ant bee", "bee", "dog Cow eel ant"])
def test_classes_of_the_same_name_give_the_same_boxes(model, init, boxes, kind, names):
    model(LAYERS[kind])
    init(names)
    old, new = boxes()
    assert new == {name: old[name.lower()] for name in names.split() if name.lower() in old} and len(old) > 1


def test_without_names_as_many_classes_are_kept_by_number(init, boxes, tmp_path):
    (tmp_path / "old.names").unlink()
    init("x y z")
    old, new = boxes()
    assert new == {"x": old["0"], "y": old["1"], "z": old["2"]}


def test_kept_heads_keep_their_anchors_at_any_size_and_drop_one_that_no_head_has(init):
    net, *layers = init("bee", "-size", "64x32")
    assert (net["width"], net["height"]) == ("64", "32")
    heads = [(layer["anchors"].replace(" ", ""), layer["mask"]) for layer in layers if layer["type"] == "yolo"]
    assert heads == [("5.5,7,9,6,14,15", "1,2"), ("5.5,7,9,6,14,15", "0")]


@pytest.mark.parametrize("old, new", [("7000,9000", "7000,9000"), (None, "7152,7439")])
def test_a_kept_head_keeps_its_pixel_range_and_otherwise_gets_that_of_the_data(model, darknet, tmp_path, old, new):
    if old:
        (tmp_path / "old.cfg").write_text(section("net", **NET, pixel_range=old) + LAYERS["yolo"])
    (tmp_path / "set").mkdir()
    (tmp_path / "set/classes.txt").write_text("bee\n")
    for i in range(5):
        pixels = np.random.default_rng(i).integers(7168, 7424, (32, 32), np.uint16)
        pixels[:2, :2], pixels[-2:, -2:] = 7168, 7423
        Image.fromarray(pixels).save(tmp_path / f"set/{i}.png")
        (tmp_path / f"set/{i}.txt").write_text("0 .5 .5 .3 .3\n")
    done = darknet("detector", "init", "set", "out", "-model", "old.cfg", "-weights", "old.weights")
    assert "The heads keep their anchors" in done.stderr
    assert read_cfg(tmp_path / "out/model.cfg")[0]["pixel_range"] == new


@pytest.mark.parametrize("start", ["other names", "other count", "backbone"])
def test_new_heads_suit_the_data_and_the_rest_starts_the_run(model, init, darknet, tmp_path, start):
    model(conv(8, stride=2) + head(classes=5 if start == "other count" else 3))
    (tmp_path / "old.cfg").write_text(section("net", **NET) + conv(8, stride=2) + head())
    darknet("partial", "old.cfg", "old.weights", "backbone", 1)
    net, *_, last = init("x y z", weights="backbone" if start == "backbone" else "old.weights")
    assert (net["width"], last["scale_x_y"]) == ("64", "2") and last["anchors"].replace(" ", "") != "6,6,11,11"
    old, new = ((tmp_path / name).read_bytes() for name in ("old.weights", "out/start.weights"))
    end = 20 + 4 * 8 * (4 + 27)
    assert (new[20:end], seen(new)) == (old[20:end], 0) and old[-4:] not in new

    cfg, data = tmp_path / "out/model.cfg", tmp_path / "out/model.data"
    cfg.write_text(re.sub(r"max_batches=\d+", "max_batches=1", cfg.read_text()))
    train = ("detector", "train", data, cfg, "-nogpu", "-seed", 1)
    implied, named = (log_lines(darknet(*train, *weights).stdout) for weights in ([], ["out/start.weights"]))
    data.write_text(data.read_text().replace("weights =", "# weights ="))
    assert implied == named != log_lines(darknet(*train).stdout)


@pytest.mark.parametrize("key", ["stopbackward", "train_only_bn", "dont_update", "burnin_update"])
@pytest.mark.parametrize("filled", [0, 1, 2])
def test_only_layers_that_the_weights_fill_stay_frozen(model, init, darknet, key, filled):
    model(BODY + f"{key}=1\n" + head())
    darknet("partial", "old.cfg", "old.weights", "backbone", max(filled, 1))
    assert (key in init("x", weights=filled and "backbone")[2]) == (filled == 2)


def test_the_cfg_leaves_out_unknown_keys_and_scales_and_suppresses_as_other_software_does(init, tmp_path):
    (tmp_path / "old.cfg").write_text(
        section("net", **NET) + BODY + head(nms_kind="greedynms", beta_nms=0.5, author="kim")
    )
    net, *_, last = init("x", weights=None)
    assert net["interpolation"] == "area" and not {"nms_kind", "beta_nms", "author"} & set(last)
