#!/usr/bin/env python3
"""Measures how well `darknet detector map -report` finds wrong labels.

It copies the `valid` images of DATA, plants ten errors of each kind in their labels, and counts those that are among
the first 50 findings, as the right kind. It fails if they are fewer than 20.
"""

import argparse
import csv
import random
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from common.data_file import filled_lines, label_file, listed, named_file

FAULTS = ("wrong class", "missing box", "misplaced box")
EACH, FIRST, NEEDED = 10, 50, 20


@dataclass(frozen=True)
class Label:
    class_id: int
    x: float
    y: float
    w: float
    h: float


def read_labels(picture: Path) -> list[Label]:
    path = label_file(picture)
    rows = [line.split() for line in filled_lines(path)] if path.exists() else []
    if any(len(row) != 5 for row in rows):
        sys.exit(f"{path}: expected `class x_centre y_centre width height`")
    return [Label(int(row[0]), *map(float, row[1:])) for row in rows]


def iou(a: Label, b: Label) -> float:
    w = min(a.x + a.w / 2, b.x + b.w / 2) - max(a.x - a.w / 2, b.x - b.w / 2)
    h = min(a.y + a.h / 2, b.y + b.h / 2) - max(a.y - a.h / 2, b.y - b.h / 2)
    shared = max(w, 0) * max(h, 0)
    return shared / (a.w * a.h + b.w * b.h - shared)


def spoil(label: Label, fault: str, classes: int, chance: random.Random) -> Label | None:
    """Another class, no label, or one that is moved by half its width or height, with its centre in the image."""
    if fault == "wrong class":
        return replace(label, class_id=(label.class_id + chance.randrange(1, classes)) % classes)
    if fault == "missing box":
        return None
    steps = ((-0.5, 0), (0.5, 0), (0, -0.5), (0, 0.5))
    moved = [replace(label, x=label.x + dx * label.w, y=label.y + dy * label.h) for dx, dy in steps]
    return chance.choice([m for m in moved if 0 <= m.x <= 1 and 0 <= m.y <= 1])


def plant(data: Path, folder: Path, seed: int) -> list[tuple[str, str, Label]]:
    """Writes planted.data with its images. Returns each error's kind, image and true label."""
    names = named_file(data, "names")
    classes = len(filled_lines(names)) if names else 0
    pictures = listed(data, "valid")
    labels = [read_labels(picture) for picture in pictures]
    places = [(i, k) for i, own in enumerate(labels) for k in range(len(own))]
    if classes < 2 or len(places) < EACH * len(FAULTS):
        sys.exit(f"{data}: it needs the names of two classes or more, and {EACH * len(FAULTS)} labels in `valid`")
    copies = [folder / f"{i}{picture.suffix}" for i, picture in enumerate(pictures)]
    chance, planted = random.Random(seed), []
    spoilt: list[list[Label | None]] = [list(own) for own in labels]
    for fault, (i, k) in zip(FAULTS * EACH, chance.sample(places, EACH * len(FAULTS)), strict=True):
        planted.append((fault, copies[i].name, labels[i][k]))
        spoilt[i][k] = spoil(labels[i][k], fault, classes, chance)
    for picture, copy, own in zip(pictures, copies, spoilt, strict=True):
        shutil.copyfile(picture, copy)
        copy.with_suffix(".txt").write_text("".join(f"{b.class_id} {b.x} {b.y} {b.w} {b.h}\n" for b in own if b))
    (folder / "valid.txt").write_text("".join(f"{copy}\n" for copy in copies))
    (folder / "planted.data").write_text(f"names = {names}\nvalid = {folder / 'valid.txt'}\n")
    return planted


def points_at(finding: dict[str, str], fault: str, image: str, truth: Label) -> bool:
    box = Label(truth.class_id, *(float(finding[f"model_{key}"]) for key in "xywh"))
    return finding["fault"] == fault and Path(finding["image"]).name == image and iou(box, truth) > 0.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for operand in ("data", "cfg", "weights"):
        parser.add_argument(operand, type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--darknet", default=Path(__file__).resolve().parents[1] / "darknet")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        planted = plant(options.data, folder, options.seed)
        command = [options.darknet, "detector", "map", folder / "planted.data", options.cfg, options.weights]
        done = subprocess.run([*command, "-report", "-out_dir", folder], capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        with (folder / "map_labels.csv").open(newline="", encoding="utf-8", errors="replace") as table:
            findings = list(csv.DictReader(table))
    found = [error[0] for error in planted if any(points_at(finding, *error) for finding in findings[:FIRST])]
    kinds = ", ".join(f"{fault} {found.count(fault)}" for fault in FAULTS)
    print(f"{len(found)} of {len(planted)} planted errors are among the first {FIRST} of {len(findings)}: {kinds}")
    sys.exit(len(found) < NEEDED)


if __name__ == "__main__":
    main()
