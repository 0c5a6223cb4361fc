"""`darknet export` against ONNX's checker and ONNX Runtime. DARKNET_ALL_CFGS=1 takes all cfgs with anchors."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from random_weights import write_random_weights
from training import conv, head, section

ROOT = Path(__file__).resolve().parents[2]
ALL_CFGS = bool(os.environ.get("DARKNET_ALL_CFGS"))
ANCHOR_BASED = [path.stem for path in sorted((ROOT / "cfg").glob("*.cfg")) if "anchors=" in path.read_text()]
CFGS = ANCHOR_BASED if ALL_CFGS else ["demo"]
NMS_LIMIT, TOLERANCE = 0.45, 1e-4
ACTIVATIONS = """linear leaky relie relu logistic swish mish hard_mish tanh loggy elu selu gelu ramp relu6 plse hardtan
    lhtan stair normalize_channels normalize_channels_softmax normalize_channels_softmax_maxval"""


def plain(**keys):
    return section("convolutional", **{"filters": 8, "activation": "leaky"} | keys)


def beside(branches):
    """Each branch is one layer that reads the preceding one; their outputs are joined."""
    layers = "".join(branch + section("route", layers=-2 * (i + 1)) for i, branch in enumerate(branches))
    return layers + section("route", layers=",".join(str(-2 * (i + 1)) for i in range(len(branches))))


LAYERS = {
    "activations": beside([conv(4, activation=name) for name in ACTIVATIONS.split()]) + head(),
    "convolutions": plain(size=3, groups=2, padding=2, stride_x=2)
    + plain(size=3, groups=8, pad=1, dilation=2)
    + plain(size=3, dilation=2)
    + plain(size=2, dilation=3, padding=2)
    + plain(size=2, dilation=4, padding=3, stride=2, flipped=1)
    + head(),
    "cropped convolution": plain(size=2, dilation=4, padding=3) + plain(size=6) + head(),
    "blurs": plain(size=3, pad=1, stride=2, antialiasing=1)
    + section("maxpool", size=2, stride=1, antialiasing=2)
    + head(),
    "pools": section("maxpool", size=2, stride=1)
    + section("maxpool", size=5, stride_x=2, stride_y=1)
    + section("maxpool", size=3, stride=2, padding=0)
    + section("maxpool", maxpool_depth=1, out_channels=3)
    + section("dropout")
    + head(),
    "shortcuts": conv(12, stride=2)
    + section("shortcut", **{"from": -2}, activation="mish")
    + conv(4)
    + section("shortcut", **{"from": "-2,-4"})
    + section("upsample", stride=2, scale=0.5)
    + section("shortcut", **{"from": -3})
    + section("upsample", stride=-3, scale=0.2)
    + head(),
    "reorgs": section("reorg", stride=2)
    + section("reorg3d", stride=2)
    + section("route", layers=-1, groups=2, group_id=1)
    + section("reorg", stride=2, reverse=1)
    + section("reorg3d", stride=2, reverse=1)
    + head(),
    "attention": plain(filters=30, activation="linear")
    + section("attention", heads=2, key_channels=4, append_values=1)
    + plain(filters=12, activation="silu")
    + section("attention", heads=1, key_channels=2)
    + head(),
    "gates": section("avgpool")
    + plain(activation="logistic")
    + section("scale_channels", **{"from": 0})
    + plain(activation="logistic")
    + section("sam", **{"from": -2}, activation="leaky")
    + plain(filters=1, activation="logistic")
    + section("scale_channels", **{"from": -2}, scale_wh=1)
    + section("local_avgpool", size=3, stride=2)
    + head(),
    "weighted and shared": conv(8)
    + section("shortcut", **{"from": -2}, weights_type="per_channel", weights_normalization="softmax")
    + conv(8).replace("pad=1", "pad=1\ndilation=2\nshare_index=1")
    + section("shortcut", **{"from": "-2,-3"}, weights_type="per_feature", weights_normalization="relu")
    + head(),
    "two heads": head(mask=1, scale_x_y=1.2)
    + section("route", layers=0)
    + conv(8, stride=2)
    + head(mask="1,0", scale_x_y=2, new_coords=1).replace("linear", "logistic"),
    "Gaussian": plain(filters=24, activation="linear")
    + section("Gaussian_yolo", classes=3, num=3, anchors="4,5, 9,7, 12,14", mask="2,0", scale_x_y=1.1),
    "region": head("region", classes=3, num=2, anchors="2,3, 5,4", softmax=1),
    "region without softmax": head("region", classes=3, num=1, anchors="2,3"),
}
NOT_DYNAMIC = {"shortcuts": "adds a smaller layer"} | dict.fromkeys(
    ("convolutions", "blurs", "pools"), "not grow in step"
)


def load(path):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    onnx.checker.check_model(path, full_check=True)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    return runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def overlaps(box, others):
    low = np.maximum(box[:2] - box[2:] / 2, others[:, :2] - others[:, 2:] / 2)
    high = np.minimum(box[:2] + box[2:] / 2, others[:, :2] + others[:, 2:] / 2)
    shared = (high - low).clip(0).prod(1)
    return shared / (box[2:].prod() + others[:, 2:].prod(1) - shared)


def assert_same_objects(objects, boxes, scores, threshold, nms_limit=NMS_LIMIT):
    """Each of our objects is among theirs, and each of theirs is one of ours or was suppressed by one."""
    ours = np.array([[*o["relative_coordinates"].values(), o["confidence"], o["class_id"]] for o in objects])
    for *found, class_id in ours:
        theirs = np.column_stack([boxes, scores[:, int(class_id)]])
        assert np.isclose(theirs, found, rtol=TOLERANCE, atol=TOLERANCE).all(1).any(), found
    for slot, class_id in np.argwhere(scores > threshold + TOLERANCE):
        better = ours[(ours[:, 5] == class_id) & (ours[:, 4] > scores[slot, class_id] - TOLERANCE)]
        assert (overlaps(boxes[slot], better[:, :4]) > nms_limit - 0.01).any(), (slot, class_id)


def assert_export_matches(darknet, folder, cfg, weights, pictures):
    """The pictures get the network's size first, so that both sides see the same pixels."""
    darknet("export", cfg, weights, "model.onnx")
    model = load(folder / "model.onnx")
    height, width = model.get_inputs()[0].shape[2:]
    pictures = [picture.convert("RGB").resize((width, height)) for picture in pictures]
    for number, picture in enumerate(pictures):
        picture.save(folder / f"{number}.bmp")
    images = np.stack(pictures).transpose(0, 3, 1, 2).astype(np.float32) / 255
    boxes, scores = model.run(["boxes", "scores"], {"images": images})
    assert np.abs(scores[0] - scores[1]).max() > 50 * TOLERANCE
    assert model.run(["scores"], {"images": images[1:2]})[0] == pytest.approx(scores[1:2], abs=TOLERANCE)
    threshold = min(float(np.sort(image, None)[-min(100, image.size // 4)]) for image in scores)
    (folder / "empty.data").touch()
    paths = "".join(f"{number}.bmp\n" for number in range(len(pictures)))
    flags = ("-nogpu", "-thresh", f"{threshold:.7f}", "-out", "ours.json")
    darknet("detector", "test", "empty.data", cfg, weights, *flags, stdin=paths)
    for frame, *theirs in zip(json.loads((folder / "ours.json").read_text()), boxes, scores, strict=True):
        assert_same_objects(frame["objects"], *theirs, threshold)


def assert_matches_with_random_weights(darknet, folder, cfg):
    rng = np.random.default_rng(1)
    write_random_weights(cfg, folder / "net.weights", rng)
    pictures = [Image.fromarray(rng.integers(0, 256, (24, 32, 3), np.uint8)) for _ in range(3)]
    assert_export_matches(darknet, folder, cfg, "net.weights", pictures)


@pytest.mark.parametrize("name", LAYERS)
def test_each_kind_of_layer(darknet, tmp_path, name):
    (tmp_path / "net.cfg").write_text(
        section("net", width=32, height=24, channels=3) + conv(8, stride=2) + LAYERS[name]
    )
    assert_matches_with_random_weights(darknet, tmp_path, tmp_path / "net.cfg")


def run_export(darknet, folder, images, *flags):
    darknet("export", "net.cfg", "net.weights", "other.onnx", *flags)
    return load(folder / "other.onnx").run(["boxes", "scores"], {"images": images})


@pytest.mark.parametrize("name", LAYERS)
def test_each_kind_of_layer_at_any_size_and_in_float16(darknet, tmp_path, name):
    rng = np.random.default_rng(1)
    (tmp_path / "net.cfg").write_text(
        section("net", width=24, height=24, channels=3) + conv(8, stride=2) + LAYERS[name]
    )
    write_random_weights(tmp_path / "net.cfg", tmp_path / "net.weights", rng)
    images = rng.random((2, 3, 48, 72), np.float32)
    fixed = run_export(darknet, tmp_path, images, "-size", "72x48")
    for ours, theirs in zip(run_export(darknet, tmp_path, images, "-size", "72x48", "-half"), fixed, strict=True):
        assert 0 < np.linalg.norm(ours - theirs) < 8 * 2**-11 * np.linalg.norm(theirs)
    if name in NOT_DYNAMIC:
        assert NOT_DYNAMIC[name] in darknet("export", "net.cfg", "net.weights", "a.onnx", "-dynamic", status=1).stderr
        return
    for ours, theirs in zip(run_export(darknet, tmp_path, images, "-dynamic"), fixed, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=TOLERANCE, atol=TOLERANCE)


def test_opencv_runs_attention_and_batch_norm_takes_its_epsilon(darknet, tmp_path):
    cv2 = pytest.importorskip("cv2")
    images, scores = np.random.default_rng(1).random((1, 3, 24, 32), np.float32), []
    for epsilon in (0.00001, 0.5):
        net = section("net", width=32, height=24, channels=3, bn_epsilon=epsilon)
        (tmp_path / "net.cfg").write_text(net + conv(8, stride=2) + LAYERS["attention"])
        assert_matches_with_random_weights(darknet, tmp_path, tmp_path / "net.cfg")
        scores += load(tmp_path / "model.onnx").run(["scores"], {"images": images})
        theirs = cv2.dnn.readNetFromONNX(str(tmp_path / "model.onnx"))
        theirs.setInput(images)
        assert theirs.forward("scores") == pytest.approx(scores[-1], abs=TOLERANCE)
    assert np.abs(scores[0] - scores[1]).max() > 50 * TOLERANCE


@pytest.mark.parametrize("name", CFGS)
def test_shipped_cfgs(darknet, tmp_path, name):
    assert_matches_with_random_weights(darknet, tmp_path, ROOT / "cfg" / f"{name}.cfg")
    for large in ("net.weights", "model.onnx"):
        (tmp_path / large).unlink()


def test_trained_weights_on_real_photos(darknet, shared, tmp_path):
    folder = shared / "data/coco50"
    photos = [Image.open(path) for path in sorted(folder.glob("images/*.jpg"))[: 50 if ALL_CFGS else 2]]
    assert_export_matches(
        darknet, tmp_path, folder / "yolo-fastest-1.1.cfg", folder / "yolo-fastest-1.1.weights", photos
    )


def test_the_interface_has_a_free_batch_and_no_batch_norm(darknet, case):
    darknet("export", "net.cfg", "net.weights", "net.onnx")
    model = load(case / "net.onnx")
    assert {value.name: value.shape for value in model.get_inputs() + model.get_outputs()} == {
        "images": ["batch", 3, 32, 32],
        "boxes": ["batch", 32, 4],
        "scores": ["batch", 32, 3],
    }
    assert b"BatchNormalization" not in (case / "net.onnx").read_bytes()


def test_names_come_from_the_flag_or_from_beside_the_cfg(darknet, case):
    def export(*flags):
        done = darknet("export", "net.cfg", "net.weights", "net.onnx", *flags)
        return load(case / "net.onnx").get_modelmeta().custom_metadata_map, done.stderr

    (case / "obj.names").rename(case / "names")
    metadata, messages = export()
    assert metadata["names"] == "0\n1\n2"
    assert "known only by their numbers" in messages
    shutil.copy(case / "names", case / "net.names")
    assert export()[0]["names"] == "ant\nbee\ncow"
    (case / "odd.names").write_text('="a" <b>\n蜂\ncafé\n')
    assert export("-names", "odd.names")[0]["names"] == '="a" <b>\n蜂\ncafé'
    (case / "odd.names").write_bytes(b"ant\nbee\ncaf\xe9\n")
    assert "UTF-8" in darknet("export", "net.cfg", "net.weights", "net.onnx", "-names", "odd.names", status=1).stderr


def test_the_metadata_says_what_comes_before_and_after_the_network(darknet, case):
    def export(net, yolo):
        cfg = (case / "net.cfg").read_text().replace("[net]", f"[net]\n{net}").replace("[yolo]", f"[yolo]\n{yolo}")
        (case / "new.cfg").write_text(cfg)
        darknet("export", "new.cfg", "net.weights", "net.onnx", "-names", "obj.names")
        return load(case / "net.onnx").get_modelmeta().custom_metadata_map

    both = {"metadata_version": "2", "names": "ant\nbee\ncow", "channels": "3", "nms_threshold": "0.45"}
    assert export("", "nms_kind=greedynms") == both | {
        "pixel_range": "0,65535",
        "resize": "stretch",
        "interpolation": "darknet",
        "letter_box_fill": "127.5",
        "nms": "diou",
        "nms_beta": "0.6",
    }
    assert export("letter_box=1\ninterpolation=area\npixel_range=7000,9000", "nms_kind=default") == both | {
        "pixel_range": "7000,9000",
        "resize": "letter_box",
        "interpolation": "area",
        "letter_box_fill": "114",
        "nms": "iou",
    }


@pytest.mark.parametrize(
    ("more_layers", "arguments", "message"),
    [
        ("[route]\nlayers=0\n[crop]", "net.weights net.onnx", "layer 6 [crop]: this kind of layer cannot be"),
        ("", "absent.weights net.onnx", "cannot open the weights"),
        ("", "net.weights net.onnx -names absent", "-names absent: there is no such file"),
        ("[maxpool]\n", "net.weights net.onnx", "layer 5 [maxpool]: reads layer 4, a head"),
        (
            "[route]\nlayers=3\n[maxpool]\nsize=2\npadding=3\n[yolo]\nclasses=3\nnum=2\nanchors=9,12,16,13",
            "net.weights net.onnx",
            "a padding of at most 2",
        ),
    ],
)
def test_a_failed_export_keeps_the_old_file(darknet, case, more_layers, arguments, message):
    (case / "net.cfg").write_text((case / "net.cfg").read_text() + more_layers)
    (case / "net.onnx").write_text("old")
    assert message in darknet("export", "net.cfg", *arguments.split(), status=1).stderr
    assert (case / "net.onnx").read_text() == "old"


@pytest.mark.parametrize(
    ("layers", "refused"),
    [
        (section("local", filters=2) + section("batchnorm") + head(), ["local", "batchnorm"]),
        (section("connected", output=6) + section("detection", side=1, coords=4), ["connected", "detection"]),
    ],
    ids=["local", "YOLOv1"],
)
def test_layers_without_an_onnx_form_are_refused_by_name(darknet, tmp_path, layers, refused):
    (tmp_path / "net.cfg").write_text(section("net", width=4, height=4, channels=3) + layers)
    write_random_weights(tmp_path / "net.cfg", tmp_path / "net.weights", np.random.default_rng(1))
    errors = darknet("export", "net.cfg", "net.weights", "net.onnx", status=1).stderr
    assert re.findall(r"net.cfg:\d+: layer \d \[(\w+)\]: this kind of layer cannot be exported", errors) == refused


def test_a_classifier_is_refused(darknet):
    done = darknet("export", ROOT / "cfg/demo-classifier.cfg", "net.weights", "model.onnx", status=1)
    assert "is a classifier" in done.stderr and "only detectors can be exported" in done.stderr
