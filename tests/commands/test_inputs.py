"""Input files through whole commands: Darknet's cfgs, turned and disguised photos, and absurd sizes."""

import csv
import json
import re
import resource
import shutil
import struct
import subprocess
import zlib

import pytest
from PIL import Image

MODEL = ("obj.data", "net.cfg", "net.weights", "-nogpu")
TEST, MAP = (("detector", word, *MODEL) for word in ("test", "map"))
TRAIN = ("detector", "train", "obj.data", "net.cfg", "-nogpu")
IMAGE = "images/000003.png"
ORIENTATION = 0x112


def edit(path, *changes):
    text = path.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    path.write_text(text)


def detections(darknet, case, image):
    darknet(*TEST, image, "-out", "out.json", "-thresh", 0.2)
    [frame] = json.loads((case / "out.json").read_bytes())
    assert frame["objects"]
    return frame["objects"]


def test_darknets_cfgs_load_or_are_refused_by_name(darknet, case, shared):
    folder = shared / "darknet/cfg"
    (case / "empty.weights").write_bytes(struct.pack("<3iQ", 0, 2, 5, 0))
    loaded, warned = 0, set()
    for row in csv.DictReader((folder / "sizes.tsv").read_text().splitlines(), delimiter="\t"):
        cfg = folder / row["cfg"]
        lines = darknet("detector", "test", "obj.data", cfg, "empty.weights", status=1).stderr.splitlines()
        told = [line for line in lines if re.match(rf"\w+: {re.escape(str(cfg))}", line)]
        faults = [line for line in told if line.startswith("error")]
        if len(faults) < len(told):
            warned.add(cfg.name)
        if faults:
            causes = r"not supported|is a classifier|9k\.(tree|map): cannot open"
            assert all(re.search(causes, line) for line in faults), faults
            continue
        # Darknet writes the same header as the empty file has.
        assert f"error: empty.weights has 20 bytes, but {cfg} needs {row['weights_bytes']}" in lines
        assert f"has {row['layers']}, so" in darknet("partial", cfg, "empty.weights", "out", 9999, status=1).stderr
        loaded += 1
    assert loaded >= 43
    # A wrong `num`, a missing comma, and two that repeat a key with another value.
    assert warned == {"cspx-p7-mish.cfg", "cspx-p7-mish_hp.cfg", "efficientnet_b0.cfg", "yolov3-openimages.cfg"}


def test_an_error_of_several_lines_is_one_error(darknet, case):
    (case / "net.weights").write_bytes((case / "net.weights").read_bytes()[:-1])
    first, second = darknet(*MAP, status=1).stderr.splitlines()
    assert first.startswith("error: net.weights has ")
    assert second.startswith("  it ends within layer 3")


def test_a_data_file_from_a_word_processor_reads_the_same(darknet, case):
    clean = darknet(*MAP)
    edit(case / "obj.data", ("classes = 3", 'classes\u00a0=\u00a0"3"'), ("valid = list.txt", 'valid\u00a0= "list.txt"'))
    odd = darknet(*MAP)
    assert odd.stdout == clean.stdout
    assert re.findall("warning: .*", odd.stderr) == re.findall("warning: .*", clean.stderr)


def test_training_stops_if_most_boxes_fit_no_mask(darknet, case):
    edit(case / "net.cfg", ("batch=1", "batch=2\nmax_batches=1"), ("mask=0,1", "mask=1"), ("filters=16", "filters=8"))
    told = r"net.cfg:.* boxes fit anchor 0 best.*mask=0,1 would"
    small, large = "0 .5 .5 .1 .1\n", "1 .5 .5 .9 .9\n"
    for path in case.glob("images/*.txt"):
        path.write_text(small + large)
    assert re.search(f"warning: {told}", darknet(*TRAIN).stderr)
    path.write_text(small)
    assert re.search(f"error: {told}", darknet(*TRAIN, status=1).stderr)
    assert re.search(f"warning: {told}", darknet(*TRAIN, "-skip_bad").stderr)


def test_training_takes_the_boxes_beyond_max(darknet, case):
    edit(case / "net.cfg", ("batch=1", "batch=2\nmax_batches=2"))
    cfg, trained = (case / "net.cfg").read_text(), []
    for most in (200, 1):
        (case / "net.cfg").write_text(f"{cfg}\nmax={most}\n")
        darknet(*TRAIN, "-seed", 1)
        trained.append((case / "backup/net_final.weights").read_bytes())
    assert trained[0] == trained[1]


@pytest.mark.parametrize("extension", ["png", "jpg"])
def test_all_eight_orientations_give_the_same_detections(darknet, case, extension):
    # Even blocks of 8 x 8 pixels come out of JPEG alike however they are turned.
    upright = Image.open(case / IMAGE).convert("RGB").resize((12, 8)).resize((96, 64), Image.Resampling.NEAREST)
    ways = ["FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_90", "TRANSVERSE", "ROTATE_270"]
    found = []
    for orientation, stored in enumerate([upright, *(upright.transpose(Image.Transpose[way]) for way in ways)], 1):
        exif = Image.Exif()
        exif[ORIENTATION] = orientation
        stored.save(case / f"photo.{extension}", exif=exif, quality=100, subsampling=0)
        found.append(detections(darknet, case, f"photo.{extension}"))
    assert found == [found[0]] * 8


def test_a_webp_named_jpg_is_read_by_content(darknet, case):
    Image.open(case / IMAGE).save(case / "photo.jpg", "WEBP", lossless=True)
    assert detections(darknet, case, "photo.jpg") == detections(darknet, case, IMAGE)


def test_json_stays_utf8_when_names_are_not(darknet, case):
    (case / "obj.names").write_bytes("Käfer\nbee\nvache à lait\n".encode("cp1252"))
    path = b"caf\xe9 \xed\xa0\x80.png".decode(errors="surrogateescape")
    (case / IMAGE).rename(case / path)
    assert darknet(*TEST, path, "-out", "out.json").stderr.count("is not UTF-8") == 1
    [frame] = json.loads((case / "out.json").read_bytes().decode())
    assert frame["filename"] == "caf\ufffd \ufffd\ufffd\ufffd.png"
    assert {o["name"] for o in frame["objects"]} == {"K\ufffdfer", "vache \ufffd lait"}


def test_map_tells_of_all_damaged_images_at_once(darknet, case):
    for path in (case / IMAGE, case / "images/000031.png"):
        path.write_bytes(path.read_bytes()[:120])
    listed = (case / "list.txt").read_text()
    for copy in "abcd":
        shutil.copytree(case / "images", case / copy)
    (case / "list.txt").write_text("".join(listed.replace("images/", f"{copy}/") for copy in "abcd"))
    refused, skipped = darknet(*MAP, status=1).stderr, darknet(*MAP, "-skip_bad").stderr
    assert refused.count("error: ") == 1
    assert "list.txt: images that do not decode (8)" in refused
    assert "left out 8 of 20 images" in skipped


def test_no_output_replaces_an_input(darknet, binary, case):
    (case / "link").symlink_to("net.weights")
    Image.open(case / IMAGE).convert("RGB").save(case / "predictions.jpg")
    (case / "input.txt").write_text(IMAGE)
    before = {path: path.read_bytes() for path in case.rglob("*") if path.is_file()}
    for out in ("link", "./net.cfg", "obj.names", "list.txt"):
        assert f"-out {out} would write over the input" in darknet(*TEST, IMAGE, "-out", out, status=1).stderr
    assert "would get JSON" in darknet(*TEST, "images", "-out", IMAGE, status=2).stderr
    assert "no boxes are drawn" in darknet(*TEST, stdin=f"predictions.jpg\n{IMAGE}").stderr
    (case / "both.txt").write_text(f"{IMAGE}\npredictions.jpg")
    with (case / "both.txt").open() as file:
        done = subprocess.run([binary, *TEST], cwd=case, stdin=file, capture_output=True)
    assert b"no boxes are drawn" in done.stderr
    with (case / "input.txt").open() as file:
        done = subprocess.run([binary, *TEST, "-out", "input.txt"], cwd=case, stdin=file, capture_output=True)
    assert b"would write over the input" in done.stderr
    assert "would write over the input" in darknet("partial", "net.cfg", "net.weights", "link", 1, status=1).stderr
    assert "would replace it" in darknet(*TEST, "predictions.jpg", status=1).stderr
    assert {path: path.read_bytes() for path in before} == before


def test_two_outputs_of_one_name_stop(darknet, case):
    labels = (case / IMAGE).with_suffix(".txt")
    before = labels.read_bytes()
    assert "another output" in darknet(*TEST, IMAGE, "-save_labels", "-overwrite", "-out", labels, status=1).stderr
    assert labels.read_bytes() == before


def test_without_a_display_the_picture_is_named(darknet, case, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    assert "predictions.jpg" in darknet(*TEST, IMAGE).stderr
    assert Image.open(case / "predictions.jpg").size == Image.open(case / IMAGE).size


@pytest.fixture
def refusal_within_2_gb(binary, case, monkeypatch):
    if b"__asan_init" in binary.read_bytes():
        pytest.skip("AddressSanitizer needs more address space")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # with OPENBLAS=1, each of its threads reserves address space

    def run(*arguments):
        done = subprocess.run(
            [binary, *arguments, "-threads", "2"],
            cwd=case,
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
        )
        assert done.returncode == 1, done.stderr
        return done.stderr

    return run


@pytest.mark.parametrize("command", [TRAIN, MAP], ids=["train", "map"])
@pytest.mark.parametrize(
    ("side", "message"),
    [(65536, "net.cfg:4: width=65536: out of range"), (32768, r"2\^31 elements"), (16000, r"needs \d+ MiB, but there")],
)
def test_an_absurd_input_size_is_refused(refusal_within_2_gb, case, command, side, message):
    text = (case / "net.cfg").read_text().replace("batch=1", "batch=64\nmax_batches=1")
    (case / "net.cfg").write_text(text.replace("=32", f"={side}"))
    assert re.search(message, refusal_within_2_gb(*command))


def test_parameters_beyond_the_memory_are_refused(refusal_within_2_gb, case):
    edit(case / "net.cfg", ("batch=1", "batch=2\nmax_batches=1"), *[("filters=8", "filters=10000")] * 2)
    assert re.search(r"net.cfg:16: .* take 3433 MiB.* free host memory is \d+ MiB", refusal_within_2_gb(*TRAIN))


def test_an_absurd_image_header_is_refused(refusal_within_2_gb, case):
    png = bytearray((case / IMAGE).read_bytes())
    for side, message in ((2**31 - 1, "pixels is too large"), (60000, "pixels is too large"), (16000, IMAGE)):
        png[16:24] = struct.pack(">2I", side, side)
        png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
        (case / IMAGE).write_bytes(png)
        assert message in refusal_within_2_gb(*TEST, IMAGE)


def test_an_absurd_weights_file_is_refused(refusal_within_2_gb, case):
    with (case / "net.weights").open("r+b") as weights:
        weights.truncate(100 << 30)  # a hole, which takes no room
    assert f"net.weights has {100 << 30} bytes, but" in refusal_within_2_gb(*MAP)
