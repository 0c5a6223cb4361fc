#!/usr/bin/env python3
"""shapes.py FOLDER: generates labelled images of coloured shapes, their shapes.data, and unseen.png."""

import colorsys
import math
import random
import struct
import sys
import zlib
from collections.abc import Callable
from pathlib import Path

from common.labels import Box, write_labels, write_list

# For each shape, the share of its box's width that it fills at a depth from 0 (top) to 1.
SHAPES: dict[str, Callable[[float], float]] = {
    "circle": lambda depth: math.sqrt(1 - (2 * depth - 1) ** 2),
    "square": lambda _: 1.0,
    "triangle": lambda depth: depth,
}
Rows = list[bytearray]  # of 8-bit RGB


def colour(hue: float, saturation: float, value: float) -> bytes:
    return bytes(round(255 * channel) for channel in colorsys.hsv_to_rgb(hue, saturation, value))


def apart(a: Box, b: Box) -> bool:
    return a.right < b.left or b.right < a.left or a.bottom < b.top or b.bottom < a.top


def scatter(rng: random.Random, width: int, height: int) -> list[Box]:
    boxes: list[Box] = []
    for _ in range(10):
        side = round(rng.uniform(0.18, 0.36) * min(width, height))
        left, top = rng.randrange(width - side), rng.randrange(height - side)
        box = Box(rng.randrange(len(SHAPES)), left, top, left + side, top + side)
        if all(apart(box, other) for other in boxes):
            boxes.append(box)
    return boxes


def paint(rng: random.Random, boxes: list[Box], width: int, height: int) -> Rows:
    """Bright shapes on a dark gradient. Their colours are random, so only the outline tells the class."""
    hue, top, bottom = rng.random(), rng.uniform(0.05, 0.4), rng.uniform(0.05, 0.4)
    rows = [bytearray(colour(hue, 0.4, top + (bottom - top) * y / height) * width) for y in range(height)]
    for box in boxes:
        fill = colour(rng.random(), rng.uniform(0.4, 0.9), rng.uniform(0.8, 1))
        share = list(SHAPES.values())[box.class_id]
        side = box.right - box.left
        for y in range(int(box.top), int(box.bottom)):
            margin = side * (1 - share((y + 0.5 - box.top) / side)) / 2
            start, end = round(box.left + margin), round(box.right - margin)
            rows[y][3 * start : 3 * end] = fill * (end - start)
    return rows


def write_png(path: Path, rows: Rows) -> None:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", len(rows[0]) // 3, len(rows), 8, 2, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b""))


def generate(rng: random.Random, path: Path, width: int, height: int) -> Path:
    """Writes one image, with its labels beside it."""
    boxes = scatter(rng, width, height)
    write_labels(path.with_suffix(".txt"), boxes, width, height)
    write_png(path, paint(rng, boxes, width, height))
    return path


def main() -> None:
    folder = Path(sys.argv[1]).absolute()
    rng = random.Random(1)
    for split, count in (("train", 600), ("valid", 100)):
        pictures = [generate(rng, folder / split / f"{i:03}.png", 192, 192) for i in range(count)]
        write_list(folder / f"{split}.txt", pictures)
    generate(random.Random(17), folder / "unseen.png", 384, 384)  # a seed that shows every class
    (folder / "shapes.names").write_text("".join(f"{name}\n" for name in SHAPES))
    entries = {"names": "shapes.names", "train": "train.txt", "valid": "valid.txt", "backup": "backup"}
    (folder / "shapes.data").write_text("".join(f"{key} = {folder / name}\n" for key, name in entries.items()))
    (folder / "backup").mkdir(exist_ok=True)


if __name__ == "__main__":
    main()
