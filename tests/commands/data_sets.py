"""Tiny data sets for tests of `detector init`, written file by file into the folder `set`."""

import json
import random
from pathlib import Path

from training import BODY, NET, head, section

LABEL = "0 .5 .5 .4 .4\n"
VOC_BOX = "<bndbox><xmin>2</xmin><ymin>2</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"


class SetFolder:
    """The data set lies in `folder`/set, and init writes `folder`/out."""

    def __init__(self, folder, darknet):
        self.root, self.out, self.darknet = folder / "set", folder / "out", darknet
        (folder / "small.cfg").write_text(section("net", **NET) + BODY + head())

    def put(self, name, content):
        """Anything but text and bytes is written as JSON."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text.encode() if isinstance(text, str) else text)


class DataSet(SetFolder):
    def images(self, *stems):
        """Each differs from all others."""
        for stem in stems:
            self.put(f"{stem}.ppm", b"P6 16 16 255\n" + random.Random(stem).randbytes(16 * 16 * 3))

    def labelled(self, *stems):
        self.images(*stems)
        for stem in stems:
            self.put(f"{stem}.txt".replace("images/", "labels/"), LABEL)

    def voc(self, name, label="cat"):
        objects = f"<object><name>{label}</name>{VOC_BOX}</object>" if label else ""
        self.put(f"{name}.xml", f"<annotation>{objects}</annotation>")

    def coco(self, name, stems, label="cat"):
        images = [{"id": i, "file_name": f"{stem}.ppm"} for i, stem in enumerate(stems)]
        boxes = [{"image_id": i, "category_id": 1 + (label != "cat"), "bbox": [2, 2, 8, 8]} for i in range(len(stems))]
        categories = [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]
        self.put(name, json.dumps({"images": images, "annotations": boxes, "categories": categories}))

    def init(self, *flags, file="", status=0):
        """What it prints on stderr."""
        arguments = ("detector", "init", self.root / file, self.out, "-model", "small.cfg", *flags)
        return self.darknet(*arguments, status=status).stderr

    def listed(self, name):
        """The list's images, below the root and without their extension."""
        paths = map(Path, (self.out / f"{name}.txt").read_text().splitlines())
        images = (path.readlink() if path.is_relative_to(self.out) else path for path in paths)
        return sorted(str(image.relative_to(self.root).with_suffix("")) for image in images)

    def split(self):
        return self.listed("train"), self.listed("valid")

    def names(self):
        return (self.out / "model.names").read_text().splitlines()
