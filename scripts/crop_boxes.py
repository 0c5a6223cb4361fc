#!/usr/bin/env python3
"""crop_boxes.py DATA FOLDER: cuts the boxes of a detection data set out, as a data set for `darknet classifier`.

FOLDER gets crops.data, and an image per box as train/CLASS/*.png or valid/CLASS/*.png. It needs Pillow.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from common.data_file import filled_lines, label_file, listed, named_file
from common.labels import Box
from PIL import Image, ImageOps

LEAST_SIDE = 2  # pixels


def read_boxes(path: Path, classes: int, width: int, height: int) -> Iterator[Box]:
    lines = path.read_text(encoding="utf-8-sig").splitlines() if path.exists() else []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            class_id, x, y, w, h = map(float, line.split())
        except ValueError:
            sys.exit(f"{path}:{number}: expected `class x_centre y_centre width height`")
        if class_id not in range(classes) or not all(0 <= value <= 2 for value in (x, y, w, h)):
            sys.exit(f"{path}:{number}: expected a class from 0 to {classes - 1}, and fractions of the image")
        left, top, right, bottom = max(x - w / 2, 0), max(y - h / 2, 0), min(x + w / 2, 1), min(y + h / 2, 1)
        yield Box(int(class_id), round(left * width), round(top * height), round(right * width), round(bottom * height))


def cut(pictures: tuple[Path, ...], folder: Path, labels: list[str]) -> None:
    count = small = 0
    for label in labels:
        (folder / label).mkdir(parents=True)
    for picture in pictures:
        with Image.open(picture) as stored:
            image = ImageOps.exif_transpose(stored).convert("RGB")
        for box in read_boxes(label_file(picture), len(labels), *image.size):
            if min(box.right - box.left, box.bottom - box.top) < LEAST_SIDE:
                small += 1
                continue
            image.crop(box[1:]).save(folder / labels[box.class_id] / f"{count:06}.png", compress_level=1)
            count += 1
    print(f"{folder}: {count} crops; left out {small} boxes under {LEAST_SIDE} pixels")


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    data, folder = Path(sys.argv[1]), Path(sys.argv[2]).absolute()
    names_file, splits = named_file(data, "names"), {split: listed(data, split) for split in ("train", "valid")}
    if not names_file or not splits["train"]:
        sys.exit(f"{data} needs the entries `names` and `train`")
    if folder.exists() and any(folder.iterdir()):
        sys.exit(f"{folder} is not empty; name a new folder")
    names = filled_lines(names_file)
    labels = [f"{i}_{re.sub(r'[^A-Za-z0-9]+', '_', name)}" for i, name in enumerate(names)]
    entries = {"labels": "crops.labels", "names": "crops.names", "backup": "backup"}
    for split, pictures in splits.items():
        if pictures:
            cut(pictures, folder / split, labels)
            entries[split] = split
    (folder / "crops.labels").write_text("".join(f"{label}\n" for label in labels))
    (folder / "crops.names").write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
    text = "".join(f"{key} = {folder / name}\n" for key, name in entries.items())
    (folder / "crops.data").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(str(error))
