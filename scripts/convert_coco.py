#!/usr/bin/env python3
"""convert_coco.py FOLDER: writes labels and lists for FOLDER/images from FOLDER/annotations. Crowds are left out."""

import json
import sys
from collections import defaultdict
from pathlib import Path

from common.labels import Box, write_labels, write_list


def convert(folder: Path, split: str) -> list[Path]:
    coco = json.loads((folder / "annotations" / f"instances_{split}.json").read_bytes())
    # Category numbers have gaps, and class numbers have none.
    class_ids = {number: i for i, number in enumerate(sorted(category["id"] for category in coco["categories"]))}
    boxes: defaultdict[int, list[Box]] = defaultdict(list)
    for item in coco["annotations"]:
        if not item["iscrowd"]:
            left, top, width, height = item["bbox"]
            boxes[item["image_id"]].append(Box(class_ids[item["category_id"]], left, top, left + width, top + height))
    pictures = []
    for image in coco["images"]:
        picture = folder / "images" / split / image["file_name"]
        labels = folder / "labels" / split / f"{picture.stem}.txt"
        write_labels(labels, boxes[image["id"]], image["width"], image["height"])
        pictures.append(picture)
    return sorted(pictures)


def main() -> None:
    folder = Path(sys.argv[1])
    for name, split in (("valid", "val2017"), ("train", "train2017")):
        pictures = convert(folder, split)
        write_list(folder / f"{name}.txt", pictures)
        print(f"Listed {len(pictures)} pictures in {folder / name}.txt")


if __name__ == "__main__":
    main()
