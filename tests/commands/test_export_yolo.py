"""Exports in Ultralytics' layout give the boxes of `detector test`, in ONNX Runtime and in OpenCV's DNN module.

DARKNET_ULTRALYTICS names a Python that has the ultralytics package, which then runs them too."""

import ast
import json
import os
import re
import subprocess
from pathlib import Path

import libdarknet as api
import numpy as np
import pytest
from PIL import Image
from random_weights import write_random_weights
from test_export import TOLERANCE, assert_same_objects, load
from test_library import assert_same, isolated
from training import conv, head, section

ROOT = Path(__file__).resolve().parents[2]
MODEL = ("net.cfg", "net.weights")
WIDTH, HEIGHT = 96, 64
SIZE = ("-size", f"{WIDTH}x{HEIGHT}")
WITH_NMS = ["import_yolov8", "import_yolo26", "yolo11", "yolo26", "yolov4-tiny"]
END_TO_END = ["import_yolo26 end2end", "yolo26 end2end"]
PREDICT = """
import json, sys, ultralytics
for model, threshold in json.loads(sys.argv[1]).items():
    for path in ("0.png", "1.png"):
        (result,) = ultralytics.YOLO(model).predict(path, conf=threshold, imgsz=(64, 96), verbose=False)
        print("RESULT", json.dumps([result.names, result.boxes.data.tolist()]))
"""


class Detector:
    """net.cfg and net.weights in the test's folder, and two pictures."""

    def __init__(self, darknet, folder, anchor_free):
        self.darknet, self.folder, self.anchor_free = darknet, folder, anchor_free
        (folder / "net.data").write_text("names=net.names\n")

    def edit(self, pattern, replacement):
        cfg, count = re.subn(pattern, replacement, (self.folder / "net.cfg").read_text())
        assert count
        (self.folder / "net.cfg").write_text(cfg)

    def export(self, *flags):
        self.darknet("export", *MODEL, "net.onnx", *flags)
        return load(self.folder / "net.onnx")

    def images(self, width=WIDTH, height=HEIGHT):
        rng = np.random.default_rng(1)
        pictures = [Image.fromarray(rng.integers(0, 256, (8, 12, 3), np.uint8)).resize((width, height)) for _ in "ab"]
        for number, picture in enumerate(pictures):
            picture.save(self.folder / f"{number}.png")
        return np.stack(pictures).transpose(0, 3, 1, 2).astype(np.float32) / 255

    def objects(self, threshold, size=SIZE):
        flags = ("-nogpu", *size, "-thresh", f"{threshold:.7f}", "-out", "ours.json")
        self.darknet("detector", "test", "net.data", *MODEL, *flags, stdin="0.png\n1.png\n")
        return [frame["objects"] for frame in json.loads((self.folder / "ours.json").read_text())]

    def rows(self, threshold, size=SIZE):
        return [
            [(o["class_id"], o["confidence"], *o["relative_coordinates"].values()) for o in objects]
            for objects in self.objects(threshold, size)
        ]


@pytest.fixture
def model(request, darknet, tmp_path):
    """The import_ cases are the repository's own, and the other checkpoints are Ultralytics'."""
    name, _, end2end = request.param.partition(" ")
    detector = Detector(darknet, tmp_path, anchor_free=name != "yolov4-tiny")
    if name == "yolov4-tiny":
        (tmp_path / "net.cfg").write_text((ROOT / "cfg/yolov4-tiny.cfg").read_text())
        detector.edit(r"(nms_kind|beta_nms) *=.*", "")
        detector.edit(r"\[net\]", "[net]\nnms_threshold=0.7")
        write_random_weights(tmp_path / "net.cfg", tmp_path / "net.weights", np.random.default_rng(1))
        (tmp_path / "net.names").write_text((ROOT / "data/coco.names").read_text())
        return detector
    own = name.startswith("import_")
    golden = ROOT / "tests/golden" if own else request.getfixturevalue("shared") / "ultralytics/golden"
    darknet("import", golden / name / "model.pt", "net")
    if end2end:
        detector.edit(r"(?s)\[detect\](.*?)(end2end *= *0|$)", r"[detect]\1\nend2end=1\n")
    return detector


def threshold_in_a_gap(scores):
    """It passes some 20 to 40 of the scores, and rounding cannot change which."""
    best = np.sort(scores, None)[-41:-20]
    widest = np.diff(best).argmax()
    return float(best[widest : widest + 2].mean())


def by_runtime(session, images):
    return np.concatenate([session.run(["output0"], {"images": image[None]})[0] for image in images])


def by_opencv(folder, images):
    net = pytest.importorskip("cv2").dnn.readNetFromONNX(str(folder / "net.onnx"))
    return np.concatenate([(net.setInput(image[None]), net.forward())[1].copy() for image in images])


def as_reported(model, output):
    """An anchor-free model reports a box with its best class alone."""
    output = output.copy()
    scores = output[:, 4:]
    scores[(scores < scores.max(1, keepdims=True)) & model.anchor_free] = 0
    return output


def assert_columns_match(model, output, width=WIDTH, height=HEIGHT):
    output = as_reported(model, output)
    threshold = min(threshold_in_a_gap(image[4:]) for image in output)
    for objects, image in zip(model.objects(threshold, ("-size", f"{width}x{height}")), output, strict=True):
        assert objects
        assert_same_objects(objects, image[:4].T / (width, height, width, height), image[4:].T, threshold, 0.7)


def as_rows(output, threshold, width=WIDTH, height=HEIGHT):
    return [
        [
            (class_id, score, (x1 + x2) / 2 / width, (y1 + y2) / 2 / height, (x2 - x1) / width, (y2 - y1) / height)
            for x1, y1, x2, y2, score, class_id in image
            if score > threshold
        ]
        for image in output
    ]


@pytest.mark.parametrize("model", WITH_NMS, indirect=True)
def test_onnx_runtime_and_opencv_give_our_boxes(model):
    images = model.images()
    assert_columns_match(model, by_runtime(model.export(*SIZE, "-layout", "yolo"), images))
    assert_columns_match(model, by_opencv(model.folder, images))


def test_a_head_with_a_level_at_stride_4(darknet, tmp_path):
    cfg = section("net", width=WIDTH, height=HEIGHT, channels=3, nms_threshold=0.7) + conv(8, stride=2)
    box, scores = (section("convolutional", filters=n, activation="linear") for n in (64, 3))
    cfg += 4 * (conv(8, stride=2) + box + section("route", layers=-2) + scores + section("route", layers=-2))
    (tmp_path / "net.cfg").write_text(cfg + section("anchor_free", **{"from": "2,4,7,9,12,14,17,19"}, classes=3))
    (tmp_path / "net.names").write_text("ant\nbee\ncat\n")
    write_random_weights(tmp_path / "net.cfg", tmp_path / "net.weights", np.random.default_rng(1))
    model = Detector(darknet, tmp_path, anchor_free=True)
    output = by_runtime(model.export(), model.images())
    assert output.shape == (2, 7, sum(WIDTH * HEIGHT // stride**2 for stride in (4, 8, 16, 32)))
    assert_columns_match(model, output)


@pytest.mark.parametrize("model", END_TO_END, indirect=True)
def test_an_end_to_end_model_gives_its_best_rows(model):
    images, session = model.images(), model.export(*SIZE)
    assert session.get_modelmeta().custom_metadata_map["end2end"] == "True"
    for output in (by_runtime(session, images), by_opencv(model.folder, images)):
        assert output.shape == (2, min(300, output.shape[1]), 6) and (np.diff(output[:, :, 4]) <= 0).all()
        threshold = threshold_in_a_gap(output[:, :, 4])
        assert_same(as_rows(output, threshold), model.rows(threshold))


@pytest.mark.parametrize("model", ["import_yolo26 end2end"], indirect=True)
def test_an_end_to_end_model_finds_its_best_300_and_suppresses_none(model):
    size, images = ("-size", "320x256"), model.images(320, 256)
    output, ours = by_runtime(model.export(*size), images), model.rows(0, size)
    assert output.shape == (2, 300, 6)
    for image, rows in zip(output, ours, strict=True):
        assert sorted((row[1] for row in rows), reverse=True) == pytest.approx(image[:, 4], abs=TOLERANCE)


@pytest.mark.parametrize("model", ["import_yolo26"], indirect=True)
def test_the_branches_that_only_train_are_left_out(model):
    model.export()
    graph = pytest.importorskip("onnx").load(model.folder / "net.onnx").graph
    read = {name for node in graph.node for name in node.input}
    assert [node.output[0] for node in graph.node if node.output[0] not in read] == ["output0"]


@pytest.mark.parametrize("model", ["import_yolov8", "yolo11", "yolov4-tiny"], indirect=True)
@pytest.mark.parametrize("dynamic", [(), ("-dynamic",)])
def test_nms_in_the_graph(model, dynamic):
    images = model.images()
    threshold = threshold_in_a_gap(
        as_reported(model, by_runtime(model.export(*SIZE, "-layout", "yolo"), images))[:, 4:]
    )
    session = model.export(*SIZE, *dynamic, "-nms", "-thresh", f"{threshold:.7f}")
    output = session.run(None, {"images": images})[0] if dynamic else by_runtime(session, images)
    assert output.shape == (2, 300, 6) and not output[output[:, :, 4] <= threshold].any()
    assert_same(as_rows(output, threshold), model.rows(threshold))


@pytest.mark.parametrize("model", ["import_yolo26", "yolo11", "yolov4-tiny", "import_yolo26 end2end"], indirect=True)
def test_a_dynamic_model_takes_any_size_and_batch(model):
    session = model.export("-layout", "yolo", "-dynamic")
    assert session.get_inputs()[0].shape == ["batch", 3, "height", "width"]
    for width, height in ((64, 128), (160, 32)):
        (output,) = session.run(None, {"images": model.images(width, height)})
        if session.get_modelmeta().custom_metadata_map["end2end"] == "False":
            assert_columns_match(model, output, width, height)
            continue
        threshold = threshold_in_a_gap(output[:, :, 4])
        assert_same(as_rows(output, threshold, width, height), model.rows(threshold, ("-size", f"{width}x{height}")))


@pytest.mark.parametrize("model", ["import_yolo26", "yolov4-tiny"], indirect=True)
def test_half_rounds_each_weight_to_the_nearest_float16(model):
    onnx = pytest.importorskip("onnx")

    def export(*flags):
        output = by_runtime(model.export(*SIZE, "-layout", "yolo", *flags), model.images())
        graph = onnx.load(model.folder / "net.onnx").graph
        arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
        return output, np.concatenate([arrays[node.input[1]].ravel() for node in graph.node if node.op_type == "Conv"])

    (full, weights), (half, halves) = export(), export("-half")
    assert halves.dtype == np.float16 and np.array_equal(halves, weights.astype(np.float16))
    assert half.dtype == np.float32 and np.linalg.norm(half - full) < 8 * 2**-11 * np.linalg.norm(full)


@pytest.mark.parametrize("model", ["import_yolov8"], indirect=True)
def test_the_metadata_is_in_pythons_syntax_and_has_the_licence(model):
    names = ["it's", 'a\\n "b" %s}', "蜂"]
    (model.folder / "net.names").write_text("\n".join(names))
    session = model.export(*SIZE, "-nms")
    metadata = session.get_modelmeta().custom_metadata_map
    assert {
        key: ast.literal_eval(metadata[key]) for key in ("names", "imgsz", "stride", "batch", "end2end", "args")
    } == {
        "names": dict(enumerate(names)),
        "imgsz": [HEIGHT, WIDTH],
        "stride": 32,
        "batch": 1,
        "end2end": False,
        "args": {"batch": 1, "half": False, "dynamic": False, "nms": True},
    }
    assert (metadata["task"], metadata["nms_threshold"]) == ("detect", "0.7")
    assert f"license={metadata['license']}\n" in (model.folder / "net.cfg").read_text()
    assert session.get_inputs()[0].shape == [1, 3, HEIGHT, WIDTH]


@pytest.mark.parametrize("model", ["import_yolov8"], indirect=True)
def test_an_anchor_free_model_in_darknets_layout(model):
    images = model.images()
    boxes, scores = model.export(*SIZE, "-layout", "darknet").run(["boxes", "scores"], {"images": images})
    assert_columns_match(model, np.concatenate([boxes * (WIDTH, HEIGHT, WIDTH, HEIGHT), scores], 2).transpose(0, 2, 1))


@pytest.mark.parametrize(
    ("keys", "flags", "message"),
    [
        ({}, "-nms -layout darknet", "leave out one of -nms and -layout darknet"),
        ({"nms_kind": "greedynms"}, "-nms", "remove nms_kind"),
        ({}, "-half", "layer 0 [convolutional]: float16 cannot hold"),
    ],
)
def test_what_a_graph_cannot_do_is_refused(darknet, tmp_path, keys, flags, message):
    (tmp_path / "net.cfg").write_text(section("net", width=8, height=8, channels=3) + conv(4) + head(**keys))
    write_random_weights(tmp_path / "net.cfg", tmp_path / "net.weights", np.random.default_rng(1))
    with (tmp_path / "net.weights").open("r+b") as weights:
        weights.seek(20)
        weights.write(np.float32(1e5).tobytes())
    assert message in darknet("export", *MODEL, "net.onnx", *flags.split(), status=1).stderr
    assert not (tmp_path / "net.onnx").exists()


@isolated
def test_the_library_exports_what_the_command_does(darknet, library, case):
    (case / "net.cfg").write_text(re.sub(r"nms_kind.*", "", (case / "net.cfg").read_text()))
    flags = [*SIZE, "-layout", "yolo", "-dynamic", "-half", "-nms", "-thresh", 0.5]
    darknet("export", *MODEL, "a.onnx", *flags)
    assert api.load(library).darknet_run(api.words("export", *MODEL, "b.onnx", *flags), None) == 0
    assert (case / "a.onnx").read_bytes() == (case / "b.onnx").read_bytes()


@pytest.mark.skipif(not os.environ.get("DARKNET_ULTRALYTICS"), reason="DARKNET_ULTRALYTICS is not set")
@pytest.mark.parametrize("model", ["yolo11", "yolo26", "yolo26 end2end", "yolov4-tiny"], indirect=True)
def test_ultralytics_gives_our_boxes(model):
    """It clips boxes to the image. Where it does the NMS itself, a box has only its best class."""
    output = by_runtime(model.export(*SIZE, "-layout", "yolo"), model.images())
    end2end = output.shape[2] == 6
    scores = output[:, :, 4] if end2end else as_reported(model, output)[:, 4:]
    usual = round(threshold_in_a_gap(scores), 7)
    one_class = usual if end2end else max(usual, round(float(np.sort(scores, 1)[:, -2].max()) + TOLERANCE, 7))
    exports = {
        "plain": (one_class, []),
        "dynamic": (one_class, ["-dynamic"]),
        "nms": (usual, ["-nms", "-thresh", usual]),
    }
    for name, (_, flags) in exports.items():
        model.darknet("export", *MODEL, f"{name}.onnx", *SIZE, "-layout", "yolo", *flags)
    thresholds = {f"{name}.onnx": threshold for name, (threshold, _) in exports.items()}
    offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(model.folder)}
    command = [os.environ["DARKNET_ULTRALYTICS"], "-c", PREDICT, json.dumps(thresholds)]
    printed = subprocess.check_output(command, cwd=model.folder, env=os.environ | offline, text=True)
    names, theirs = zip(*map(json.loads, re.findall(r"^RESULT (.*)", printed, re.M)), strict=True)
    assert list(names[0].values()) == (model.folder / "net.names").read_text().splitlines()
    ours = [
        [(*np.clip([x - w / 2, y - h / 2, x + w / 2, y + h / 2], 0, 1), score, c) for c, score, x, y, w, h in rows]
        for threshold in thresholds.values()
        for rows in model.rows(threshold)
    ]
    assert_same(as_rows(theirs, 0), as_rows(ours, 0, 1, 1))
