"""Darknet's cfgs with random weights, against OpenCV's DNN module. DARKNET_ALL_CFGS=1 adds the large ones."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from ctypes import byref, c_int

import libdarknet as api
import numpy as np
import pytest
from common.cfg_file import read_cfg, write_cfg
from random_weights import write_random_weights

FEW = """tiny-yolo tiny-yolo-voc yolov2-tiny yolov2-tiny-voc yolov2 yolov3-tiny yolov3-tiny_3l yolov3-tiny_obj enet-coco
    yolov3-tiny-prn yolov4-tiny yolov4-tiny-3l yolov4-tiny-custom yolov4-csp-s-mish yolov4 yolov7-tiny"""
MORE = """cd53paspp-gamma csresnext50-panet-spp csresnext50-panet-spp-original-optimal yolo yolo.2.0 yolo-voc
    yolo-voc.2.0 yolov2-voc yolov3 yolov3-openimages yolov3-spp yolov3-voc yolov3-voc.yolov3-giou-40 yolov3.coco-giou-12
    yolov3_5l yolov4-csp yolov4-csp-swish yolov4-csp-x-mish yolov4-csp-x-swish yolov4-csp-x-swish-frozen yolov4-custom
    yolov4-p5 yolov4-p5-frozen yolov4-p6 yolov4_new yolov4x-mish yolov7 yolov7x"""
NAMES = FEW.split() + (MORE.split() if os.environ.get("DARKNET_ALL_CFGS") else [])
WIDTH, HEIGHT, TOLERANCE = 128, 64, 1e-4


def our_rows(library, planes):
    """Each slot's box and class scores, before any threshold."""
    lib, count = api.load(library), c_int()
    lib.cuda_set_device(-1)
    net = lib.load_network(b"ours.cfg", b"random.weights", 0)
    assert lib.network_predict_ptr(net, planes.ctypes.data_as(api.FLOATS)), lib.darknet_last_error()
    dets = lib.get_network_boxes(net, 1, 1, 0, 0.5, None, 1, byref(count), 0)[: count.value]
    return np.array([[d.bbox.x, d.bbox.y, d.bbox.w, d.bbox.h, *d.prob[: d.classes]] for d in dets])


def their_rows(net, planes):
    net.setInput(planes)
    heads = [name for name in net.getLayerNames() if net.getLayer(net.getLayerId(name)).type == "Region"]
    return np.delete(np.concatenate(net.forward(heads)), 4, axis=1)


@pytest.mark.parametrize("name", NAMES)
def test_every_box_and_score_matches(library, case, shared, opencv, name):
    rng = np.random.default_rng(1)
    sections = read_cfg(shared / f"darknet/cfg/{name}.cfg")
    sections[0].update(width=WIDTH, height=HEIGHT)
    write_cfg(case / "ours.cfg", sections)
    # OpenCV takes the lowest score to report from the head's `thresh`.
    write_cfg(case / "theirs.cfg", [s | {"thresh": 0} if s["type"] in ("yolo", "region") else s for s in sections])
    # OpenCV's batch norm adds 1e-6 to a variance where Darknet's adds 1e-5. Beside large variances neither counts.
    write_random_weights(case / "ours.cfg", case / "random.weights", rng, scale=30)
    planes = rng.random((1, 3, HEIGHT, WIDTH), np.float32)

    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as apart:
        ours = apart.submit(our_rows, library, planes).result()
    net = opencv.dnn.readNetFromDarknet("theirs.cfg", "random.weights")
    (case / "random.weights").unlink()
    theirs = their_rows(net, planes)
    if sections[-1]["type"] == "region":  # there OpenCV always suppresses overlapping boxes
        assert theirs[:, 4:].any(axis=0).all()
        ours[:, 4:][theirs[:, 4:] == 0] = 0
    np.testing.assert_allclose(ours, theirs, rtol=TOLERANCE, atol=TOLERANCE)
    assert np.abs(their_rows(net, 1 - planes) - theirs)[:, 4:].max() > 10 * TOLERANCE, "the image must matter"
