"""From an image file to the network's input: 16 bits, TIFF, trailers, and what a classifier sees."""

import base64
import io
import re
import struct

import numpy as np
import pytest
from PIL import Image
from test_library import isolated, load, planes_of

LOW, HIGH = 7168, 7423
MODEL = ("obj.data", "net.cfg", "net.weights")


def thermal(low=LOW, high=HIGH):
    """64 x 48 pixels, in bands from `low` at the left to `high` at the right."""
    return np.tile(np.linspace(low, high, 16).round().astype(np.uint16).repeat(4), (48, 1))


def with_keys(case, keys, name="net.cfg"):
    cfg = (case / "net.cfg").read_text().replace("\nbatch=1\n", "\nbatch=2\nmax_batches=1\n")
    cfg = re.sub(r"pixel_range=.*", "", cfg)
    (case / name).write_text(cfg.replace("[net]", f"[net]\n{keys}"))


def write_set(case, images, suffix=".png"):
    (case / "data").mkdir()
    for number, pixels in enumerate(images):
        path = case / f"data/{number}{suffix}"
        path.write_bytes(pixels) if isinstance(pixels, bytes) else Image.fromarray(pixels).save(path)
        path.with_suffix(".txt").write_text("0 .5 .9 .2 .1\n")
    (case / "obj.data").write_text("names=obj.names\ntrain=data\nvalid=data\nbackup=backup\n")


def init(darknet, case, images, suffix=".png", keys=""):
    """The cfg that `init` writes."""
    write_set(case, images, suffix)
    with_keys(case, keys, "t.cfg")
    darknet("detector", "init", "data", "out", "-model", "t.cfg")
    return (case / "out/model.cfg").read_text()


def contrast(picture):
    """Between the left and the right end of the top rows, where no box is."""
    row = np.median(np.asarray(Image.open(picture).convert("L"))[:8], 0)
    return abs(row[-2] - row[1])


@pytest.mark.parametrize("suffix", [".png", ".pgm", ".tif"])
def test_init_records_the_range_of_thermal_images(darknet, case, suffix):
    assert "\npixel_range=7152,7439\n" in init(darknet, case, [thermal()] * 5, suffix)


def test_the_range_ignores_defects_and_a_few_hot_frames_but_not_small_objects(darknet, case):
    images = [thermal() for _ in range(80)]
    for pixels in images:
        pixels[5, 5], pixels[9], pixels[:, 20], pixels[40:, :8], pixels[30:33, 30:33] = 60000, 300, 50000, 0, 7488
    for pixels in images[:1]:
        pixels[12:20, 30:40] = 30000
    assert "\npixel_range=7148,7508\n" in init(darknet, case, images)


@pytest.mark.parametrize(
    ("pixels", "keys", "expected"),
    [
        (thermal(3000, 60000), "", ["0,65535"]),
        (thermal(0, 255).astype(np.uint8), "", []),
        (thermal(), "pixel_range=7000,8000", ["7000,8000"]),
    ],
    ids=["photos", "8 bits", "the model's own"],
)
def test_other_ranges_of_init(darknet, case, pixels, keys, expected):
    assert re.findall(r"^pixel_range=(.*)", init(darknet, case, [pixels] * 5, keys=keys), re.M) == expected


def test_the_range_holds_every_image_of_a_camera_that_drifts(darknet, case):
    images = [thermal(LOW + 600 * step, HIGH + 600 * step) for step in (1, 2, 3, 0, 4)]  # the fourth is for validation
    assert "\npixel_range=7002,9989\n" in init(darknet, case, images)
    assert (case / "out/valid.txt").read_text().endswith("3.png\n")


def test_init_stops_if_no_one_range_leaves_the_images_any_contrast(darknet, case):
    write_set(case, [thermal(LOW + 5000 * step, HIGH + 5000 * step) for step in range(5)])
    with_keys(case, "", "t.cfg")
    assert "most would be nearly flat" in darknet("detector", "init", "data", "out", "-model", "t.cfg", status=1).stderr


def test_init_chooses_what_other_software_reproduces(darknet, case):
    (case / "net.cfg").write_text((case / "net.cfg").read_text().replace("[yolo]", "[yolo]\nnms_kind=greedynms"))
    cfg = init(darknet, case, [thermal()] * 5)
    assert "\ninterpolation=area\n" in cfg and "nms_kind" not in cfg


def test_a_16_bit_image_gives_the_results_of_its_8_bit_equal(darknet, case):
    with_keys(case, f"pixel_range={LOW},{HIGH}")
    levels = np.random.default_rng(1).integers(0, 256, (48, 64), np.uint8)
    Image.fromarray(levels).save(case / "8.png")
    for name in ("16.png", "16.pgm", "16.tif"):
        Image.fromarray(levels.astype(np.uint16) + LOW).save(case / name)

    def results(name):
        return darknet("detector", "test", *MODEL, name, "-ext_output").stdout.partition("seconds.")[2]

    expected = results("8.png")
    assert "left_x" in expected
    assert [results(name) for name in ("16.png", "16.pgm", "16.tif")] == [expected] * 3


def test_training_and_every_drawn_picture_keep_the_contrast(darknet, case):
    write_set(case, [thermal()] * 2)
    with_keys(case, f"pixel_range={LOW},{HIGH}")
    darknet("detector", "train", *MODEL, "-clear", "-map", "-show_imgs", "-seed", 1, "-cache", 0)
    darknet("detector", "check", *MODEL[:2])
    no_boxes = ("-thresh", 1)
    darknet("detector", "test", *MODEL, "data", *no_boxes)
    darknet("detector", "test", *MODEL, *no_boxes, stdin="data/0.png")
    darknet("detector", "demo", *MODEL, "data", "-dont_show", "-prefix", "frame", *no_boxes)
    pictures = [case / "aug_000.jpg", case / "predictions/0.jpg", case / "predictions.jpg", next(case.glob("frame*"))]
    assert min(map(contrast, pictures)) > 150
    page = next(case.glob("backup/*.html")).read_text()
    photo = Image.open(io.BytesIO(base64.b64decode(re.search(r"image/jpeg;base64,([\w+/=]+)", page)[1])))
    assert np.ptp(np.percentile(photo.convert("L"), [10, 90])) > 150


@isolated
def test_the_library_loads_files_by_the_open_networks_range(library, case):
    Image.fromarray(thermal()).save("a.png")
    with_keys(case, "pixel_range=7000,8000", "other.cfg")
    with_keys(case, f"pixel_range={LOW},{HIGH}")
    lib = load(library)
    assert not lib.load_image_color(b"a.png", 0, 0).data and b"nearly flat" in lib.darknet_last_error()
    lib.load_network(b"net.cfg", b"net.weights", 0)
    assert planes_of(lib, lib.load_image_color(b"a.png", 0, 0))[0] * 255 == pytest.approx(thermal() - LOW)
    other = lib.load_network(b"other.cfg", b"net.weights", 0)
    assert not lib.load_image_color(b"a.png", 0, 0).data and b"differ in pixel_range" in lib.darknet_last_error()
    lib.free_network_ptr(other)
    assert lib.load_image_color(b"a.png", 0, 0).data


@pytest.mark.parametrize("command", [("train", "-cache", 0), ("train",), ("map",), ("test", "data/0.png")])
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("", f"would be nearly flat; .* pixel_range={LOW},{HIGH}, or pixel_range=0,65535"),
        ("pixel_range=100,900", "lie outside the cfg's pixel_range=100,900"),
    ],
    ids=["no range", "another range"],
)
def test_an_image_that_would_lose_its_content_stops_the_command(darknet, case, command, keys, message):
    images = [thermal(), thermal()]
    images[0][3, 3] = images[1][4, 4] = 65000
    write_set(case, images)
    with_keys(case, keys)
    flags = (*command[1:], "-clear") if command[0] == "train" else command[1:]
    assert re.search(message, darknet("detector", command[0], *MODEL, *flags, status=1).stderr)
    with_keys(case, "pixel_range=0,65535")
    darknet("detector", command[0], *MODEL, *flags)


@pytest.mark.parametrize("value", ["7000", "9000,7000", "-1,100", "0,65536", "1,2,3"])
def test_a_senseless_range_is_refused(darknet, case, value):
    with_keys(case, f"pixel_range={value}")
    assert "such as pixel_range=7000,9000" in darknet("detector", "map", *MODEL, status=1).stderr


@isolated
@pytest.mark.parametrize(
    ("mode", "compression"),
    [("RGB", "jpeg"), ("YCbCr", "jpeg"), ("CMYK", "tiff_lzw"), ("P", "packbits"), ("1", "group4")],
)
def test_tiff_is_read_as_pillow_reads_it(library, mode, compression):
    Image.open("images/000003.png").convert("RGB").convert(mode).save("a.tif", compression=compression)
    lib = load(library)
    ours = planes_of(lib, lib.load_image_color(b"a.tif", 0, 0)).transpose(1, 2, 0) * 255
    assert ours == pytest.approx(np.asarray(Image.open("a.tif").convert("RGB")), abs=1.01)


def test_a_tiff_whose_pixels_come_last_is_incomplete_without_them(darknet, case):
    Image.open(case / "images/000003.png").save(case / "a.tif")
    (case / "a.tif").write_bytes((case / "a.tif").read_bytes()[:-10])
    assert "a.tif: incomplete" in darknet("detector", "test", *MODEL, "a.tif", status=1).stderr


def test_a_phones_trailer_may_stand_in_place_of_a_jpegs_end_marker(darknet, case):
    jpeg, trailer = io.BytesIO(), b"\0\0\1\nImage_UTC_Data\xff\xcd\0\4SEFT"
    Image.open(case / "images/000003.png").convert("RGB").save(jpeg, "JPEG")
    init(darknet, case, [jpeg.getvalue()[:-2] + trailer] * 5, ".jpg")
    assert sum(len((case / f"out/{name}.txt").read_text().splitlines()) for name in ("train", "valid")) == 5
    (case / "cut.jpg").write_bytes(jpeg.getvalue()[:-400] + trailer)
    assert "incomplete" in darknet("detector", "test", *MODEL, "cut.jpg", status=1).stderr


def write_classifier(folder, wide, keys=""):
    """It gives the softmax of the mean colour. The image is red at both ends, and green in its middle half."""
    pixels = np.zeros((64, 32, 3), np.uint8)
    pixels[:16, :, 0] = pixels[48:, :, 0] = pixels[16:48, :, 1] = 255
    image = Image.fromarray(pixels.swapaxes(0, 1) if wide else pixels)
    net = f"[net]\nwidth={image.width}\nheight={image.height}\nchannels=3\n{keys}\n"
    (folder / "c.cfg").write_text(net + "[avgpool]\n[softmax]\n")
    (folder / "c.names").write_text("red\ngreen\nblue\n")
    (folder / "c.data").write_text("names=c.names\ntop=3\ntrain=list.txt\nbackup=backup\n")
    (folder / "c.weights").write_bytes(struct.pack("<iiiq", 0, 2, 5, 0))
    return image


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize(("interpolation", "scale"), [("darknet", 1), ("area", 1), ("area", 3)])
def test_a_non_square_classifier_sees_all_of_its_input(darknet, tmp_path, device, wide, interpolation, scale):
    image = write_classifier(tmp_path, wide, f"interpolation={interpolation}")
    image.resize((scale * image.width, scale * image.height), Image.Resampling.NEAREST).save(tmp_path / "a.ppm")
    printed = darknet("classifier", "predict", "c.data", "c.cfg", "c.weights", "a.ppm", *device).stdout
    found = {name: float(score) for name, score in re.findall(r"^(red|green): (\S+)$", printed, re.M)}
    tie = np.exp(0.5) / (2 * np.exp(0.5) + 1)
    assert found == pytest.approx({"red": tie, "green": tie}, abs=1e-5)


@pytest.mark.parametrize("wide", [False, True])
def test_a_non_square_classifiers_smallest_crop_is_the_whole_image(darknet, tmp_path, wide):
    image = write_classifier(tmp_path, wide, "batch=2\nmax_batches=1\nmax_crop=32")
    cfg = (tmp_path / "c.cfg").read_text().replace("[softmax]", "[connected]\noutput=3\n[softmax]")
    (tmp_path / "c.cfg").write_text(cfg)
    image.save(tmp_path / "red.png")
    (tmp_path / "list.txt").write_text("red.png\n")
    darknet("classifier", "train", "c.data", "c.cfg", "-show_imgs", "-seed", 1)
    shown = np.asarray(Image.open(tmp_path / "aug_000.jpg")).astype(int)
    assert np.abs(shown - np.asarray(image))[20:-3, 3:-3].mean() < 10  # within the frame, and below the label
