"""`detector test` on several images, `detector recall` and `detector calc_anchors`."""

import json
import re
import shutil
import struct
from pathlib import Path

import pytest

MODEL = ("obj.data", "net.cfg", "net.weights")
TEST = ("detector", "test", *MODEL, "-nogpu")
NUMBERS = ["000003", "000010", "000017", "000024", "000031"]


def pictures(case):
    return sorted(path.name for path in (case / "predictions").iterdir())


def without_times(done):
    return re.sub(r"in \S+ milli", "", done.stdout)


def test_a_folder_gets_what_each_of_its_images_gets(darknet, case):
    printed = ""
    done = darknet(*TEST, "images", "-out", "out.json")
    assert not (case / "predictions.jpg").exists()
    for number in NUMBERS:
        printed += without_times(darknet(*TEST, f"images/{number}.png"))
        assert (case / "predictions.jpg").read_bytes() == (case / f"predictions/{number}.jpg").read_bytes()
    assert without_times(done) == printed
    assert [frame["frame_id"] for frame in json.loads((case / "out.json").read_text())] == [1, 2, 3, 4, 5]


def test_images_of_one_name_get_a_picture_each(darknet, case, device):
    darknet("detector", "test", *MODEL, *device, *["images"] * 14, "images/000003.png")
    assert pictures(case) == sorted(f"{i + 1}_{number}.jpg" for i, number in enumerate((NUMBERS * 15)[:71]))


def test_unreadable_images_are_named_and_the_rest_is_done(darknet, case):
    (case / "broken.png").write_bytes((case / "images/000017.png").read_bytes()[:120])
    done = darknet(*TEST, "absent.png", "images/000003.png", "broken.png", status=1)
    assert re.search(r"(?s)warning: absent.png.*warning: broken.png.*2 of 3 images could not be read", done.stderr)
    assert pictures(case) == ["000003.jpg"]
    assert "2 of 2 images" in darknet(*TEST, "absent.png", "obj.data", status=1).stderr
    (case / "empty").mkdir()
    assert "empty: no image in this folder" in darknet(*TEST, "empty", status=1).stderr


def test_pictures_are_never_taken_as_images(darknet, case):
    assert without_times(darknet(*TEST, ".")) == without_times(darknet(*TEST, "."))
    before = (case / "predictions/000003.jpg").read_bytes()
    for operands in ["predictions"], ["predictions/000003.jpg", "images"]:
        assert "could replace this" in darknet(*TEST, *operands, status=1).stderr
    assert (case / "predictions/000003.jpg").read_bytes() == before


def test_detect_takes_several_images(darknet, case):
    darknet("detect", *MODEL[1:], "-nogpu", "images/000010.png", "images/000003.png")
    assert pictures(case) == ["000003.jpg", "000010.jpg"]


def test_recall_of_boxes_that_are_known(darknet, case, device):
    """With tiny weights, each of 2 x 2 cells predicts its two anchors at its centre. The second overlaps the first."""
    (case / "net.cfg").write_text(
        "[net]\nwidth=32\nheight=32\nchannels=3\n[convolutional]\nfilters=16\nsize=1\nstride=16\nactivation=linear\n"
        "[yolo]\nmask=0,1\nclasses=3\nnum=2\nanchors=8,8,8,10\n"
    )
    (case / "net.weights").write_bytes(struct.pack("<3iQ64f", 0, 2, 5, 0, *[1e-20] * 64))
    for number in NUMBERS:
        (case / f"images/{number}.txt").write_text("")
    (case / "images/000010.txt").write_text("0 .25 .25 .25 .25\n1 .75 .25 .25 .15\n")  # IoU 1 and 0.6
    (case / "images/000031.txt").write_text("2 .75 .75 .25 .1\n0 .5 .5 .1 .1\n")  # 0.4 and 0
    lines = darknet("detector", "recall", *MODEL, *device).stdout.splitlines()
    assert len(lines) == 5
    assert lines[0] == "    0     0     0\tRPs/Img: 4.00\tIOU: 0.00%\tRecall:0.00%"
    assert lines[1] == "    1     2     2\tRPs/Img: 4.00\tIOU: 80.00%\tRecall:100.00%"
    assert lines[4] == "    4     2     4\tRPs/Img: 4.00\tIOU: 50.00%\tRecall:50.00%"


@pytest.mark.parametrize(
    ("size", "anchors"), [((400, 200), " 44, 40, 200,100"), ((13, 10), "1.4300,2.0000, 6.5000,5.0000")]
)
def test_calc_anchors(darknet, case, size, anchors):
    for number in NUMBERS:
        (case / f"images/{number}.txt").write_text("2 .5 .5 .5 .5\n0 .5 .5 .1 .2\n0 .5 .5 .12 .2\n")
    done = darknet("detector", "calc_anchors", "obj.data", "-num_of_clusters", 2, "-width", size[0], "-height", size[1])
    iou = 100 * (1 + 10 / 11 + 11 / 12) / 3
    assert done.stdout == f"counters_per_class = 10, 0, 5\navg IoU = {iou:.2f} %\nanchors = {anchors}\n"
    assert (case / "anchors.txt").read_text() == f"{anchors}\n"
    assert (case / "counters_per_class.txt").read_text() == "counters_per_class = 10, 0, 5\n"


def test_calc_anchors_stops_for_bad_input(darknet, case):
    command = ("detector", "calc_anchors", "obj.data", "-width", 416, "-height", 416)
    (case / "images/000003.txt").write_text("3 .5 .5 .5 .5\n")
    assert "obj.data:1 says classes=3" in darknet(*command, status=1).stderr
    (case / "obj.data").write_text("train = list.txt\n")
    assert "classes = 3" in darknet(*command, status=1).stderr
    assert not (case / "anchors.txt").exists()


def test_letters_beyond_ascii_are_drawn_if_a_font_has_them(darknet, case, monkeypatch):
    font = Path("/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf")
    if not font.exists():
        pytest.skip("needs fonts-dejavu-core")

    def draw(name):
        (case / "obj.names").write_text(f"{name}\n" * 3)
        done = darknet("detector", "test", "obj.data", "net.cfg", "net.weights", "images/000010.png", "-nogpu")
        return (case / "predictions.jpg").read_bytes(), done.stderr.count("no font is installed")

    folders = f"<dir>{case}/fonts</dir><cachedir>{case}/cache</cachedir>"
    (case / "fonts.conf").write_text(f"<fontconfig>{folders}</fontconfig>")
    monkeypatch.setenv("FONTCONFIG_FILE", str(case / "fonts.conf"))
    (case / "fonts").mkdir()
    (case / "fonts/EmptySans.ttf").touch()
    boxes_alone, warnings = draw("cat")
    assert warnings == 1 and draw("dog") == (boxes_alone, 1)

    (case / "fonts/Whole.ttf").symlink_to(font)
    shutil.rmtree(case / "cache", ignore_errors=True)
    images, warnings = zip(*map(draw, ("кот", "кит", "???")), strict=True)
    assert len({boxes_alone, *images}) == 4 and warnings == (0, 0, 0)
    assert draw("猫я猫") == draw("猫я?")  # such a letter also makes the label higher
