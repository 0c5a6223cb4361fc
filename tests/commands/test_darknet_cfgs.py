"""The cfgs that Darknet ships. With a GPU each also predicts and trains; DARKNET_ALL_CFGS=1 does that on the CPU.

DARKNET_CFGS=REGEX narrows the cfgs that run, and DARKNET_JOBS=N sets how many run at once.
"""

import json
import math
import os
import random
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import shapes
from common.cfg_file import read_cfg, write_cfg
from conftest import why_no_gpu
from random_weights import HEADER, write_random_weights
from training import log_lines

ALL_CFGS = bool(os.environ.get("DARKNET_ALL_CFGS"))
JOBS = int(os.environ.get("DARKNET_JOBS", min(16, len(os.sched_getaffinity(0)))))
REFUSED = {
    "tiny-yolo_xnor": "xnor",
    "yolov1-xyolo.test": "xnor",
    "yolov3-tiny_xnor": "xnor",
    "yolov3-tiny_occlusion_track": "crnn",
    "yolov4-tiny_contrastive": "contrastive",
}
NOT_TRAINED = {"cspx-p7-mish_hp": "is a comma missing?"}
# Darknet aborts on the shortcuts of resnet18, so sizes.tsv has no size for it.
OWN_SIZES = {"resnet18": 46094004}
SIDE, GIB = 128, 2**30


class Published:
    def __init__(self, folder, row):
        file, layers, size = row.split("\t")
        self.path, self.name, self.layers = folder / file, file.removesuffix(".cfg"), int(layers)
        self.size = OWN_SIZES.get(self.name) or int(size)
        self.classifies = any(section["type"] == "softmax" for section in read_cfg(self.path))


@pytest.fixture(scope="module")
def cfgs(shared):
    """The largest first, so that none of them is left running alone at the end."""
    folder = shared / "darknet/cfg"
    found = [Published(folder, row) for row in (folder / "sizes.tsv").read_text().splitlines()[1:]]
    assert {cfg.path for cfg in found} == set(folder.glob("*.cfg"))
    return sorted(found, key=lambda cfg: -cfg.size)


@pytest.fixture
def each(tmp_path):
    """Calls check(cfg, a folder of its own) in threads, in the working folder that the cfgs expect."""
    (tmp_path / "data").mkdir()
    (tmp_path / "data/9k.tree").write_text("".join(f"n{i} {i // 2 - 1}\n" for i in range(9418)))
    (tmp_path / "data/coco9k.map").write_text("".join(f"{100 * i}\n" for i in range(80)))
    (tmp_path / "header").write_bytes(HEADER)
    (tmp_path / "empty.data").touch()
    # Some 60 GB pass through these folders in all, so they lie in memory where there is room.
    room = "/dev/shm" if os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 40 * GIB else tmp_path

    def run(check, cfgs):
        def fault(cfg):
            with tempfile.TemporaryDirectory(dir=room) as folder:
                try:
                    check(cfg, Path(folder))
                except AssertionError as error:
                    return f"{cfg.name}: {str(error)[-1000:]}"

        assert cfgs
        with ThreadPoolExecutor(JOBS) as pool:
            if faults := list(filter(None, pool.map(fault, cfgs))):
                pytest.fail(f"{len(faults)} of {len(cfgs)} cfgs failed\n\n" + "\n\n".join(faults), pytrace=False)

    return run


def usable(cfgs):
    return [cfg for cfg in cfgs if cfg.name not in REFUSED]


def chosen(cfgs):
    return [cfg for cfg in usable(cfgs) if re.search(os.environ.get("DARKNET_CFGS", ""), cfg.name)]


def test_what_is_not_supported_is_refused_by_name(darknet, cfgs, each):
    def check(cfg, folder):
        errors = darknet("partial", cfg.path, "header", folder / "out", 1, status=1).stderr
        assert re.search(rf"{cfg.name}.cfg:\d+: .*{REFUSED[cfg.name]}.*not supported", errors), errors

    each(check, [cfg for cfg in cfgs if cfg.name in REFUSED])


def test_the_others_load_with_the_layers_and_the_size_that_darknet_gives_them(darknet, cfgs, each):
    """Reads both figures from refusals, which cost no time."""

    def check(cfg, folder):
        assert f"has {cfg.layers}, so" in darknet("partial", cfg.path, "header", folder / "out", 9999, status=1).stderr
        command = ("classifier", "predict") if cfg.classifies else ("detector", "test")
        errors = darknet(*command, "empty.data", cfg.path, "header", "-nogpu", status=1).stderr
        assert f"needs {cfg.size}\n" in errors, errors

    each(check, usable(cfgs))


def test_partial_writes_that_size(darknet, cfgs, each):
    def check(cfg, folder):
        darknet("partial", cfg.path, "header", folder / "out", cfg.layers)
        assert (folder / "out").stat().st_size == cfg.size

    each(check, chosen(cfgs) if ALL_CFGS else [cfg for cfg in usable(cfgs) if cfg.size < 20e6])


def write_small_copy(cfg, path):
    net, *layers = sections = read_cfg(cfg.path)
    # At SIDE its deepest layers have one pixel, and batch norm over two values makes their gradients overflow.
    side = 3 * SIDE if cfg.name == "cspx-p7-mish" else SIDE
    net.update(width=side, height=side, batch=2, subdivisions=1, max_batches=3)
    for layer in layers:
        layer.update({key: SIDE for key in ("crop_width", "crop_height") if key in layer})
    write_cfg(path, sections)


def write_data(folder):
    """Four pictures whose boxes, and whose folder, are of class 0."""
    pictures = [folder / f"class0000/{number}.png" for number in range(4)]
    for number, picture in enumerate(pictures):
        shapes.generate(random.Random(number), picture, SIDE, SIDE)
        labels = picture.with_suffix(".txt")
        labels.write_text(re.sub(r"(?m)^\d", "0", labels.read_text()))
    (folder / "train.txt").write_text("".join(f"{picture}\n" for picture in pictures))
    (folder / "labels.txt").write_text("".join(f"class{number:04}\n" for number in range(1000)))
    return pictures


def test_each_predicts_and_trains(darknet, cfgs, each, tmp_path):
    if why_no_gpu() and not ALL_CFGS:
        pytest.skip(why_no_gpu())
    flags = ["-nogpu", "-threads", 1] if why_no_gpu() else ["-i", 0, "-threads", 2]
    picture = write_data(tmp_path)[0]

    def class_scores(model, _):
        printed = darknet("classifier", "predict", *model, picture, *flags).stdout
        return [float(score) for score in re.findall(r"(?m)^class\d+: (\S+)$", printed)]

    def box_scores(model, folder):
        (folder / "data").symlink_to(tmp_path / "data")
        least = 0.005 if "[region]" in model[1].read_text() else 0.2  # its classes share one unit of probability
        darknet("detector", "test", *model, picture, "-thresh", least, "-out", "found.json", *flags, cwd=folder)
        return [found["confidence"] for found in json.loads((folder / "found.json").read_text())[0]["objects"]]

    def check(cfg, folder):
        model = data, copy, weights = [folder / f"net.{ending}" for ending in ("data", "cfg", "weights")]
        write_small_copy(cfg, copy)
        write_random_weights(copy, weights, np.random.default_rng(1))
        data.write_text(f"train = train.txt\nbackup = {folder}\n" + "labels = labels.txt\n" * cfg.classifies)
        scores = (class_scores if cfg.classifies else box_scores)(model, folder)
        assert scores and all(0 < score < math.inf for score in scores)

        task = "classifier" if cfg.classifies else "detector"
        done = darknet(task, "train", *model, "-seed", 1, *flags, status=int(cfg.name in NOT_TRAINED))
        if cfg.name in NOT_TRAINED:
            assert NOT_TRAINED[cfg.name] in done.stderr, done.stderr
        else:
            losses = [line.loss for line in log_lines(done.stdout)]
            assert len(losses) == 3 and all(0 < loss < math.inf for loss in losses), done.stdout + done.stderr

    each(check, chosen(cfgs))
