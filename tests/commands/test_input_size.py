"""What inference takes without a new cfg, -size, and what a cfg may set for it, nms_threshold."""

import re

import numpy as np
import pytest
from test_deployment import MODEL, by_test, fine_pattern, write_model, write_photo
from test_library import arrays_of, assert_same, by_modern, isolated, load, open_detector
from training import conv, head, section


@pytest.mark.parametrize(("size", "width", "height"), [("128", 128, 128), ("48x160", 48, 160)])
@pytest.mark.parametrize("letter_box", [0, 1])
def test_a_size_gives_what_a_cfg_of_that_size_gives(darknet, tmp_path, device, size, width, height, letter_box):
    fine_pattern(141, 93).save(tmp_path / "a.png")
    write_model(tmp_path, letter_box=letter_box, width=width, height=height)
    expected = by_test(darknet, tmp_path, device, ["a.png"])
    write_model(tmp_path, letter_box=letter_box)
    assert by_test(darknet, tmp_path, device, ["a.png"]) != expected
    assert_same(by_test(darknet, tmp_path, [*device, "-size", size], ["a.png"]), expected)


@isolated
def test_the_library_takes_a_size(darknet, library, case, device):
    write_model(case)
    fine_pattern(141, 93).save("a.png")
    expected, lib = by_test(darknet, case, [*device, "-size", "48x160"], ["a.png"]), load(library, device)
    assert_same(by_modern(lib, open_detector(lib, device, width=48, height=160), arrays_of(["a.png"])), expected)


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        (
            conv(4, stride=4) + section("upsample", stride=4) + section("route", layers="-1,0") + head(),
            "a size of 30x9 does not suit net.cfg, which needs multiples of 4, such as 32x12",
        ),
        (section("connected", output=6) + section("detection", side=1, coords=4, classes=1), "layer 1 [connected]"),
    ],
    ids=["route", "connected"],
)
def test_a_size_that_does_not_suit_is_refused(darknet, tmp_path, layers, message):
    (tmp_path / "net.cfg").write_text(section("net", width=8, height=8, channels=3) + conv(4) + layers)
    assert message in darknet("export", "net.cfg", "net.weights", "a.onnx", "-size", "30x9", status=1).stderr


def test_every_command_follows_the_cfgs_nms_threshold(darknet, tmp_path):
    """At 1 nothing is suppressed: 6 x 4 cells have 2 anchors and 3 classes each."""
    fine_pattern(141, 93).save(tmp_path / "a.jpg")
    write_photo(tmp_path, (tmp_path / "a.jpg").read_bytes(), "0 .5 .5 .3 .3\n")

    def counts(**keys):
        write_model(tmp_path, anchors="60,60, 70,70", **keys)
        (found,) = by_test(darknet, tmp_path, ["-nogpu", "-thresh", 0], ["a.jpg"])
        scored = re.search(r"detections_count = (\d+)", darknet("detector", "map", *MODEL, "-nogpu").stdout)
        written = re.search(r"Wrote (\d+) detections", darknet("detector", "valid", *MODEL, "-nogpu").stderr)
        return np.array([len(found), int(scored[1]), int(written[1])])

    usual, unsuppressed = counts(), counts(nms_threshold=1)
    assert unsuppressed[0] == 144
    assert (counts(nms_threshold=0.1) < usual).all() and (usual < unsuppressed).all()
