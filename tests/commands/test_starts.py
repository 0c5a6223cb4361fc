"""What a project starts from, and the schedule that `init` writes for that start and the number of images."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
from common.cfg_file import read_cfg
from random_weights import write_random_weights
from test_export_yolo import Detector, assert_columns_match, by_runtime
from training import conv, head, log_lines, section

GOLDEN = Path(__file__).resolve().parents[1] / "golden"
RESNET, CHECKPOINT = GOLDEN / "resnet_basic/model.safetensors", GOLDEN / "import_yolov8/model.pt"
BACKBONE = ("-model", "resnet.cfg", "-weights", RESNET)


@pytest.fixture
def init(project, darknet, tmp_path_factory):
    """Gives the new project's folder. resnet.cfg is the golden case's backbone under a head."""
    backbone = (RESNET.parent / "net.cfg").read_text().replace("width=37\nheight=22", "width=32\nheight=32")
    rest = section("c2f", filters=16) + section("detect", **{"from": "3,5"}, classes=3, box_filters=16)
    (project.folder / "resnet.cfg").write_text(backbone + rest)

    def run(*flags):
        out = tmp_path_factory.mktemp("out")
        darknet("detector", "init", "shapes.data", out, *flags)
        return out

    return run


def tensors_of(path):
    data = bytearray(path.read_bytes())
    (length,) = struct.unpack_from("<Q", data)
    header = {name: entry for name, entry in json.loads(data[8 : 8 + length]).items() if entry.get("dtype") == "F16"}
    values = memoryview(data)[8 + length :]
    return data, {name: np.frombuffer(values[slice(*entry["data_offsets"])], "<f2") for name, entry in header.items()}


def test_a_resnet_starts_a_run_under_a_new_head(init, darknet):
    out = init(*BACKBONE)
    _, tensors = tensors_of(RESNET)
    stem = [tensors[name] for name in ("bn1.bias", "bn1.weight", "bn1.running_mean", "bn1.running_var", "conv1.weight")]
    assert (out / "start.weights").read_bytes()[20:].startswith(np.concatenate(stem).astype("<f4").tobytes())
    done = darknet("train", "shapes.data", out, "-set", "max_batches=2", "-nogpu")
    assert "holds layers 0 to 4; the other 2 start from random weights" in done.stderr
    assert len(log_lines(done.stdout)) == 2 and "Starting from random weights" not in done.stderr


def test_a_backbone_alone_detects_nothing(init, darknet):
    assert "holds only a backbone" in darknet("detect", "resnet.cfg", RESNET, "train/000.png", status=1).stderr


def test_an_untrained_project_offers_its_start_only_if_that_is_whole(init, darknet):
    def refusal(*flags):
        return darknet("detect", init(*flags), "train/000.png", status=1).stderr

    assert refusal(*BACKBONE).endswith("train it first\n")
    assert refusal("-weights", CHECKPOINT).endswith("start.weights\n")


def test_a_licence_is_stated_once(project, darknet):
    (project.folder / "shapes.names").write_text("ant\nbee\ncat\n")
    train = ("train", "shapes.data", "out", "-weights", CHECKPOINT, "-size", 64, "-batch", 4, "-epochs", 1)
    for command in (("detector", "map", CHECKPOINT, "shapes.data"), train):
        assert darknet(*command, "-nogpu").stderr.count("keep their licence") == 1


def test_a_run_from_random_weights_says_what_would_do_better(project):
    project.cfg(max_batches=1)
    (line,) = (line for line in project.train("-nogpu").stderr.splitlines() if "random weights" in line)
    assert line.startswith("Starting from random weights;") and "-weights yolo11n (AGPL-3.0)" in line
    assert "random weights" not in project.train("backup/net_final.weights", "-clear", "-nogpu").stderr


@pytest.mark.parametrize(("size", "rate"), [(0.25, None), (0.02, "0.1")])
def test_the_backbones_rate_follows_the_size_of_its_weights(init, tmp_path, size, rate):
    data, tensors = tensors_of(RESNET)
    for name, values in tensors.items():
        if "conv" in name or "downsample.0" in name:
            values[:] = np.copysign(size, values)
    (tmp_path / "scaled.safetensors").write_bytes(data)
    net, *layers = read_cfg(init("-model", "resnet.cfg", "-weights", "scaled.safetensors") / "model.cfg")
    assert net["learning_rate"] == "0.006"
    assert [layer.get("learning_rate") for layer in layers] == [None, rate, None, rate, rate, None, None]


@pytest.mark.parametrize(
    ("images", "expected"), [(12, [3000, 600, 400]), (250, [3000, 1200, 800]), (2000, [6300, 9600, 6400])]
)
def test_the_schedule_follows_the_start_and_the_images(init, project, images, expected):
    (project.folder / "train.txt").write_text("".join(f"train/{i:04}.pgm\n" for i in range(images)))
    for i in range(images):
        (project.folder / f"train/{i:04}.pgm").write_bytes(b"P5 4 4 255 " + i.to_bytes(16, "little"))
        (project.folder / f"train/{i:04}.txt").write_text(f"{i % 3} .5 .5 .5 .5\n")
    starts = [BACKBONE[:2], BACKBONE, ("-weights", CHECKPOINT)]
    assert [int(read_cfg(init(*flags) / "model.cfg")[0]["max_batches"]) for flags in starts] == expected


def test_only_an_anchor_free_model_gets_muon_and_mosaics_to_the_end(init):
    keys = ("muon", "mosaic_mixup", "mosaic_until")
    for flags, expected in (((), ["1", "0.5", None]), (("-model", "yolov4-tiny"), [None, None, "0.9"])):
        assert [read_cfg(init(*flags) / "model.cfg")[0].get(key) for key in keys] == expected


def test_a_projects_checkpoint_brings_its_own_model(init, darknet):
    out = init(*BACKBONE)
    darknet("train", "shapes.data", out, "-set", "max_batches=1", "-nogpu")
    again = init("-weights", out / "backup/model_final.weights")
    assert (again / "start.weights").read_bytes()[20:] == (out / "backup/model_final.weights").read_bytes()[20:]


def test_a_backbone_in_darknets_format_is_taken_for_yolov7_tinys(init, tmp_path):
    first_layer = np.ones(32 * (4 + 27), "<f4")
    (tmp_path / "mine.conv.1").write_bytes(np.array([0, 2, 5, 0, 0], "<i4").tobytes() + first_layer.tobytes())
    assert "from the model yolov7-tiny." in (init("-weights", "mine.conv.1") / "model.cfg").read_text()


def test_an_export_normalises_its_input_as_detection_does(darknet, tmp_path):
    normalize = section("normalize", mean="0.485,0.456,0.406", std="0.229,0.224,0.225")
    layers = normalize + conv(8, size=7, stride=2) + conv(8, stride=8) + head()
    (tmp_path / "net.cfg").write_text(section("net", width=96, height=64, channels=3, nms_threshold=0.7) + layers)
    (tmp_path / "net.names").write_text("ant\nbee\ncow\n")
    write_random_weights(tmp_path / "net.cfg", tmp_path / "net.weights", np.random.default_rng(1))
    model = Detector(darknet, tmp_path, anchor_free=False)
    assert_columns_match(model, by_runtime(model.export("-layout", "yolo"), model.images()))
