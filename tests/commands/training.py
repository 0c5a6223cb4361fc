"""A tiny training project for tests: generated pictures, a .data file and a cfg."""

import random
import re
import struct
import subprocess
from typing import NamedTuple

import shapes

NET = {"width": 32, "height": 32, "channels": 3, "batch": 4, "subdivisions": 1, "learning_rate": 0.001}
YOLO = {"classes": 3, "num": 2, "anchors": "6,6, 11,11", "mask": "0,1", "jitter": 0.1}
ITERATION = re.compile(
    r"^ (\d+): (\S+), (\S+) avg loss, (\S+) rate, \d+\.\d{6} seconds, (\d+) images, \d+\.\d{6} hours left$", re.M
)
PAGE = 4096


class Line(NamedTuple):
    """What does not depend on the clock in an iteration's line."""

    iteration: int
    loss: float
    average: float
    rate: float
    images: int


def log_lines(text):
    return [Line(int(k), float(a), float(b), float(c), int(n)) for k, a, b, c, n in ITERATION.findall(text)]


def scores(text):
    return [float(score) for score in re.findall(r"mean_average_precision \(mAP@0.50\) = (\S+)", text)]


def seen(weights):
    return struct.unpack_from("<Q", weights, 12)[0]


def section(name, **keys):
    return f"[{name}]\n" + "".join(f"{key}={value}\n" for key, value in keys.items()) + "\n"


def conv(filters, size=3, stride=1, activation="leaky"):
    return section(
        "convolutional", batch_normalize=1, filters=filters, size=size, stride=stride, pad=1, activation=activation
    )


def head(kind="yolo", **keys):
    keys = YOLO | keys if kind == "yolo" else keys
    slots = len(str(keys["mask"]).split(",")) if kind == "yolo" else keys["num"]
    filters = slots * (5 + keys["classes"])
    return section("convolutional", filters=filters, size=1, activation="linear") + section(kind, **keys)


BODY = conv(8, stride=2) + conv(16, stride=2)
ANCHOR_FREE = {"dfl": {}, "one-to-one": {"depthwise": 1, "reg_max": 1, "one2one": 1}}


def anchor_free(family, **keys):
    """Blocks and a head over strides 4 and 8, as in YOLOv8 (`dfl`) or, with attention, in YOLO26 (`one-to-one`)."""
    stem = conv(16, stride=2, activation="silu") + conv(16, stride=2, activation="silu")
    fine = section("c2f", filters=16, shortcut=1) + conv(32, stride=2, activation="silu")
    coarse = section("sppf", filters=32) if family == "dfl" else section("c2psa")
    keys = {"from": "2,4", "classes": 3, "box_filters": 16} | ANCHOR_FREE[family] | keys
    return stem + fine + coarse + section("detect", **keys)


class Running:
    """A run in the background. Its output is a pipe of one page, so it cannot get far ahead of what has been read."""

    def __init__(self, project, arguments, options):
        command = [*options.pop("launcher", ()), project.binary, "detector", "train", "shapes.data", "net.cfg"]
        command += [*map(str, arguments), "-seed", "1"]
        self.log, self.stdout = project.folder / "stderr.log", ""
        with self.log.open("w") as log:
            options = {"stdout": subprocess.PIPE, "stderr": log, "bufsize": 0, "pipesize": PAGE} | options
            self.process = subprocess.Popen(command, cwd=project.folder, **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.__exit__(None, None, None)

    def reach(self, iteration):
        """Reads up to this iteration's line. The run then waits some 40 iterations further on."""
        while line := self.process.stdout.readline().decode():
            self.stdout += line
            if line.startswith(f" {iteration}: "):
                return
        raise AssertionError(f"the run ended before iteration {iteration}\n{self.log.read_text()}")

    def finish(self, status):
        if not self.process.stdout.closed:
            self.stdout += self.process.stdout.read().decode()
        assert self.process.wait() == status, self.log.read_text()
        self.stderr = self.log.read_text()
        return self


class Project:
    """The files lie in `folder`, which is also the working folder of the commands."""

    def __init__(self, folder, darknet, binary):
        self.folder, self.darknet, self.binary, self.backup = folder, darknet, binary, folder / "backup"
        (folder / "shapes.names").write_text("".join(f"{name}\n" for name in shapes.SHAPES))
        self.pictures("train", 12)
        self.pictures("valid", 6)
        self.data()
        self.cfg()

    def pictures(self, split, count, side=48):
        rng = random.Random(split)
        names = [f"{split}/{i:03}.png" for i in range(count)]
        for name in names:
            shapes.generate(rng, self.folder / name, side, side)
        (self.folder / f"{split}.txt").write_text("".join(f"{name}\n" for name in names))

    def data(self, **keys):
        keys = {"names": "shapes.names", "train": "train.txt", "valid": "valid.txt", "backup": "backup"} | keys
        (self.folder / "shapes.data").write_text("".join(f"{key} = {value}\n" for key, value in keys.items()))

    def cfg(self, layers=None, max_batches=10, **keys):
        net = section("net", **NET | keys, max_batches=max_batches)
        (self.folder / "net.cfg").write_text(net + (layers or BODY + head()))

    def run(self, command, *arguments, **options):
        return self.darknet("detector", command, "shapes.data", "net.cfg", *arguments, **options)

    def train(self, *arguments, seed=1, **options):
        return self.run("train", *arguments, *([] if seed is None else ["-seed", seed]), **options)

    def start(self, *arguments, **options):
        return Running(self, arguments, options)

    def weights(self, tag="final"):
        return (self.backup / f"net_{tag}.weights").read_bytes()

    def trained(self, *arguments, **options):
        """The final weights of a run."""
        self.train(*arguments, **options)
        return self.weights()

    def tags(self):
        return {path.stem.removeprefix("net_") for path in self.backup.glob("*.weights")}
