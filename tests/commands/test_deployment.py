"""A photo looks the same to the network in every command, in the library, and in the program of docs/export.md."""

import functools
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from random_weights import write_random_weights
from test_library import arrays_of, assert_same, by_classic, by_modern, isolated, load, open_detector
from training import head, section

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = re.search(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.S)[1]
MODEL = ("obj.data", "net.cfg", "net.weights")
WIDTH, HEIGHT = 96, 64
STILL = {"batch": 2, "max_batches": 1, "learning_rate": 0, "flip": 0}


@pytest.fixture
def example():
    pytest.importorskip("cv2")
    pytest.importorskip("onnxruntime")
    names = {"__name__": "detect"}
    exec(PROGRAM, names)
    return names


def write_model(folder, nms_kind="default", anchors="30,30, 40,40", **keys):
    """It has no batch norm, so training at a rate of 0 leaves it as it is."""
    net = section("net", **{"width": WIDTH, "height": HEIGHT, "channels": 3} | STILL | keys)
    layer = section("convolutional", filters=8, size=4, stride=4, activation="leaky")
    (folder / "net.cfg").write_text(net + 2 * layer + head(anchors=anchors, jitter=0, nms_kind=nms_kind))
    write_random_weights(folder / "net.cfg", folder / "net.weights", np.random.default_rng(1))
    (folder / "net.names").write_text("ant\nbee\ncow\n")
    (folder / "obj.data").write_text("names=net.names\ntrain=list.txt\nvalid=list.txt\nbackup=backup\n")


@functools.cache
def fine_pattern(w, h):
    """Patches of colour under stripes of three pixels, which bilinear sampling would turn into coarse ones."""
    patches = Image.fromarray(np.random.default_rng(1).integers(0, 128, (6, 8, 3), np.uint8))
    stripes = np.add.outer(np.uint8(np.arange(h) % 3 * 30), np.uint8(np.arange(w) % 3 * 30))
    return Image.fromarray(np.asarray(patches.resize((w, h), Image.Resampling.BILINEAR)) + stripes[:, :, None])


def by_test(darknet, folder, device, paths, model=MODEL):
    darknet("detector", "test", *model, *device, "-out", "out.json", stdin="\n".join(map(str, paths)))
    return [
        [(o["class_id"], o["confidence"], *o["relative_coordinates"].values()) for o in frame["objects"]]
        for frame in json.loads((folder / "out.json").read_text())
    ]


def by_example(darknet, folder, example, paths, model=MODEL[1:]):
    darknet("export", *model, "model.onnx")
    options = example["onnxruntime"].SessionOptions()
    options.intra_op_num_threads = 1
    session = example["onnxruntime"].InferenceSession(folder / "model.onnx", options)
    names = session.get_modelmeta().custom_metadata_map["names"].split("\n")
    found = (example["detect"](session, str(folder / path)) for path in paths)
    return [[(names.index(name), *rest) for name, *rest in rows] for rows in found]


@pytest.mark.parametrize("letter_box", [0, 1])
@pytest.mark.parametrize(
    ("interpolation", "channels", "nms_kind"),
    [("area", 3, "default"), ("area", 1, "default"), ("linear", 3, "diounms"), ("darknet", 3, "greedynms")],
)
def test_the_example_gives_the_boxes_of_test(
    darknet, tmp_path, device, example, interpolation, channels, nms_kind, letter_box
):
    write_model(tmp_path, nms_kind, interpolation=interpolation, channels=channels, letter_box=letter_box)
    turned = Image.Exif()
    turned[0x112] = 6
    fine_pattern(401, 303).save(tmp_path / "turned.jpg", exif=turned)
    fine_pattern(40, 31).save(tmp_path / "small.jpg")
    fine_pattern(333, 50).save(tmp_path / "flat.jpg")
    paths = ["turned.jpg", "small.jpg", "flat.jpg"]
    assert_same(by_example(darknet, tmp_path, example, paths), by_test(darknet, tmp_path, device, paths))


def test_the_example_follows_the_range_of_16_bit_images(darknet, tmp_path, device, example):
    write_model(tmp_path, interpolation="area", pixel_range="7100,7800")
    thermal = Image.fromarray(7000 + 4 * np.asarray(fine_pattern(160, 120), np.uint16)[:, :, 0])
    paths = ["a.png", "a.tif", "a.pgm"]
    for path in paths:
        thermal.save(tmp_path / path)
    assert_same(by_example(darknet, tmp_path, example, paths), by_test(darknet, tmp_path, device, paths))


@pytest.mark.parametrize("interpolation", ["area", "darknet"])
def test_the_example_reads_turned_tiffs_and_slivers(darknet, tmp_path, device, example, interpolation):
    write_model(tmp_path, interpolation=interpolation, letter_box=1)
    fine_pattern(141, 93).save(tmp_path / "turned.tif", tiffinfo={0x112: 6})
    fine_pattern(900, 3).save(tmp_path / "sliver.png")
    paths = ["turned.tif", "sliver.png"]
    assert_same(by_example(darknet, tmp_path, example, paths), by_test(darknet, tmp_path, device, paths))


def test_the_example_runs_as_a_program(darknet, tmp_path, example):
    write_model(tmp_path, interpolation="area")
    fine_pattern(40, 31).save(tmp_path / "a.jpg")
    darknet("export", *MODEL[1:], "model.onnx")
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM, "model.onnx", "a.jpg"], cwd=tmp_path, text=True)
    rows = [
        (["ant", "bee", "cow"].index(name), *map(float, rest)) for name, *rest in map(str.split, printed.splitlines())
    ]
    assert_same([rows], by_test(darknet, tmp_path, ["-nogpu"], ["a.jpg"]))


def test_the_example_with_trained_weights_on_real_photos(darknet, shared, tmp_path, example):
    folder = shared / "data/coco50"
    model = (folder / "yolo-fastest-1.1.cfg", folder / "yolo-fastest-1.1.weights")
    photos = sorted(folder.glob("images/*.jpg"))[:5]
    (tmp_path / "coco.data").write_text(f"names={ROOT}/data/coco.names\n")
    ours = by_test(darknet, tmp_path, ["-nogpu"], photos, ("coco.data", *model))
    assert_same(by_example(darknet, tmp_path, example, photos, (*model, "-names", ROOT / "data/coco.names")), ours)


@pytest.fixture(scope="session")
def photo(tmp_path_factory):
    path = tmp_path_factory.mktemp("photo") / "photo.jpg"
    fine_pattern(4000, 3000).save(path, quality=90)
    return path.read_bytes()


def write_photo(folder, photo, labels):
    (folder / "photo.jpg").write_bytes(photo)
    (folder / "photo.txt").write_text(labels)
    (folder / "list.txt").write_text("photo.jpg\n")


@pytest.mark.parametrize("letter_box", [0, 1])
def test_twelve_megapixels_in_training_look_as_opencv_scales_them(darknet, tmp_path, device, photo, letter_box):
    cv2 = pytest.importorskip("cv2")
    write_model(tmp_path, interpolation="area", letter_box=letter_box, width=320, height=320)
    write_photo(tmp_path, photo, "0 .5 .97 .05 .05\n")
    darknet("detector", "train", *MODEL, *device, "-show_imgs", "-seed", 1)
    pixels, margin = cv2.imread(str(tmp_path / "photo.jpg")), 40 * letter_box

    def difference(interpolation):
        """In the rows above the drawn box."""
        scaled = cv2.resize(pixels, (320, 320 - 2 * margin), interpolation=interpolation)
        expected = np.pad(scaled, ((margin, margin), (0, 0), (0, 0)), constant_values=114)
        return np.abs(cv2.imread(str(tmp_path / "aug_000.jpg")).astype(int) - expected)[:224].mean()

    assert difference(cv2.INTER_AREA) < 2  # levels, of which the saved picture's JPEG takes about one
    assert difference(cv2.INTER_LINEAR) > 10


def test_twelve_megapixels_give_the_examples_boxes_in_test_and_map(darknet, tmp_path, device, example, photo):
    write_model(tmp_path, anchors="8,8, 12,12", interpolation="area")
    write_photo(tmp_path, photo, "")
    (rows,) = by_example(darknet, tmp_path, example, ["photo.jpg"])
    assert_same(by_test(darknet, tmp_path, device, ["photo.jpg"]), [rows])

    inside = [(c, x, y, w, h) for c, _, x, y, w, h in rows if w / 2 < x < 1 - w / 2 and h / 2 < y < 1 - h / 2]
    write_photo(tmp_path, photo, "".join(" ".join(map(str, row)) + "\n" for row in inside))
    exactly = (*device, "-iou_thresh", 0.99)
    scored = darknet("detector", "map", *MODEL, *exactly).stdout
    trained = darknet("detector", "train", *MODEL, *exactly, "-map").stdout
    for output in (scored, trained):
        assert re.findall(r"TP = (\d+), FP = \d+, FN = (\d+)", output) == [(str(len(inside)), "0")]


@isolated
@pytest.mark.parametrize("letter_box", [0, 1])
def test_both_interfaces_of_the_library_follow_the_interpolation(darknet, library, case, device, letter_box):
    write_model(case, interpolation="area", letter_box=letter_box)
    fine_pattern(400, 303).save("a.png")
    expected, lib = by_test(darknet, case, device, ["a.png"]), load(library, device)
    assert_same(by_modern(lib, open_detector(lib, device), arrays_of(["a.png"])), expected)
    assert_same([by_classic(lib, lib.load_network(b"net.cfg", b"net.weights", 0), "a.png", letter_box)], expected)


@isolated
def test_a_short_batch_gives_what_a_full_one_gives(darknet, library, case, device):
    paths = [f"{number}.png" for number in range(11)]
    write_model(case, interpolation="area")
    for number, path in enumerate(paths):
        fine_pattern(50 + number, 40).save(path)
    expected, lib = by_test(darknet, case, device, paths), load(library, device)
    detector = open_detector(lib, device, batch=6)
    for count in (1, 3, 6, 2, 11, 3):
        assert_same(by_modern(lib, detector, arrays_of(paths[-count:])), expected[-count:])
