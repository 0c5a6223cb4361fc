"""Small data sets with XML or JSON annotations, and what `detector init` makes of them."""

import random
from pathlib import Path

import pytest
from data_sets import SetFolder
from PIL import Image

SIZE = (64, 48)
STEMS = "abcde"


def voc(*objects, size=SIZE, before="", inside=""):
    """An object is a name, or a name and its edges. Edges below 1 keep the file from being read as counting from 1."""
    text = f"{before}<annotation>{inside}<size><width>{size[0]}</width><height>{size[1]}</height></size>\n"
    for name, *edges in ([thing, 0, 9, 30, 30] if isinstance(thing, str) else thing for thing in objects):
        box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*edges)
        text += f"<object><name>{name}</name><bndbox>{box}</bndbox></object>\n"
    return text + "</annotation>\n"


def coco(files, categories=((1, "cat"),), boxes=None, size=SIZE, ids=None):
    """Each image gets `boxes`, pairs of a category's id and a bbox. By default there is one of each category."""
    boxes = boxes or [(own, [9 + i, 9, 20, 10]) for i, (own, _) in enumerate(categories)]
    ids = ids or range(len(files))
    annotations = [{"image_id": i, "category_id": own, "bbox": bbox} for i in ids for own, bbox in boxes]
    return {
        "images": [
            {"id": i, "file_name": name, "width": size[0], "height": size[1]}
            for i, name in zip(ids, files, strict=True)
        ],
        "annotations": [a | {"id": n, "area": 200, "iscrowd": 0} for n, a in enumerate(annotations, 1)],
        "categories": [{"id": own, "name": name} for own, name in categories],
    }


def shape(kind, *points, label="cat", **more):
    return {"label": label, "points": points, "group_id": None, "shape_type": kind, "flags": {}} | more


def labelme(image, *shapes):
    size = {"imageWidth": SIZE[0], "imageHeight": SIZE[1]}
    return {"version": "5.5.0", "flags": {}, "shapes": shapes, "imagePath": image, "imageData": None} | size


def near(*boxes):
    return [pytest.approx(box, abs=1e-3) for box in boxes]


class Annotated(SetFolder):
    def images(self, names, size=SIZE, **options):
        """A name without an extension gets .png. Returns the names."""
        names = [name if "." in name else f"{name}.png" for name in names]
        for name in names:
            pixels = random.Random(name.encode(errors="replace")).randbytes(size[0] * size[1] * 3)
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            Image.frombytes("RGB", size, pixels).save(self.root / name, **options)
        return names

    def beside_each(self, extension, content, stems=STEMS):
        for name in self.images(stems):
            self.put(Path(name).with_suffix(extension), content(name) if callable(content) else content)

    def init(self, *flags, dataset="set", **options):
        return self.darknet("detector", "init", dataset, "out", "-model", "small.cfg", *flags, **options).stderr

    def names(self):
        return (self.out / "model.names").read_text().splitlines()

    def listed(self, *lists):
        texts = ((self.out / f"{name}.txt").read_text(errors="surrogateescape") for name in lists or ("train", "valid"))
        return sorted(Path(line) for text in texts for line in text.splitlines())

    def stems(self, *lists):
        return "".join(path.stem for path in self.listed(*lists))

    def boxes(self, stem="a", size=SIZE):
        """Each as its class and its edges, in the pixels of an image of `size`."""
        rows = (map(float, line.split()) for line in (self.out / f"data/{stem}.txt").read_text().splitlines())
        return [
            (c, (x - w / 2) * size[0], (y - h / 2) * size[1], (x + w / 2) * size[0], (y + h / 2) * size[1])
            for c, x, y, w, h in rows
        ]
