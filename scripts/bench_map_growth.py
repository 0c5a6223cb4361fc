#!/usr/bin/env python3
"""Prints the processor time and peak memory of `detector map`, with and without -coco, on N and on 10 N images.

The network has 80 classes and random weights, so it finds thousands of boxes in each image, as early in training.
"""

import argparse
import os
import random
import struct
import subprocess
import tempfile
from pathlib import Path

from bench_run import print_header, print_row

CLASSES, SIDE, CELL = 80, 64, 8
FILTERS = 3 * (5 + CLASSES)
CFG = f"""[net]
width={SIDE}
height={SIDE}
channels=3
[convolutional]
filters={FILTERS}
size={CELL}
stride={CELL}
activation=linear
[yolo]
classes={CLASSES}
num=3
mask=0,1,2
anchors=6,6,10,14,20,16
"""


def write_inputs(folder: Path, images: int) -> None:
    rng = random.Random(1)
    values = [-3.0] * FILTERS
    for _ in range(FILTERS):
        half = [rng.gauss(0, 0.15) for _ in range(3 * CELL * CELL // 2)]
        values += half + [-weight for weight in half]  # a sum of 0, so that all classes score alike
    (folder / "net.weights").write_bytes(struct.pack(f"<iiiq{len(values)}f", 0, 2, 5, 0, *values))
    (folder / "net.cfg").write_text(CFG)
    (folder / "net.names").write_text("".join(f"c{number}\n" for number in range(CLASSES)))
    (folder / "net.data").write_text("valid = valid.txt\nnames = net.names\n")
    for number in range(images):
        (folder / f"{number}.ppm").write_bytes(b"P6 %d %d 255\n" % (SIDE, SIDE) + rng.randbytes(3 * SIDE * SIDE))
        boxes = (f"{rng.randrange(CLASSES)} {rng.uniform(0.2, 0.8)} {rng.uniform(0.2, 0.8)} .2 .2\n" for _ in range(7))
        (folder / f"{number}.txt").write_text("".join(boxes))


def measure(darknet: Path, folder: Path, images: int, flags: list[str]) -> None:
    (folder / "valid.txt").write_text("".join(f"{number}.ppm\n" for number in range(images)))
    command = [str(darknet), "detector", "map", "net.data", "net.cfg", "net.weights", "-nogpu", "-threads", "1", *flags]
    child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    print_row(" ".join(["map", *flags]), images, f"{usage.ru_utime + usage.ru_stime:.2f}", usage.ru_maxrss // 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("darknet", type=Path, help="the binary")
    parser.add_argument("--images", type=int, default=500, metavar="N", help="default: %(default)s")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder), 10 * arguments.images)
        print_header("Growth of map", "command", "images", "processor, s", "peak, MiB")
        for flags in [], ["-coco"]:
            for images in arguments.images, 10 * arguments.images:
                measure(arguments.darknet.resolve(), Path(folder), images, flags)


if __name__ == "__main__":
    main()
