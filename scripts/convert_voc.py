#!/usr/bin/env python3
"""convert_voc.py FOLDER NAMES: writes labels and lists for FOLDER/VOCdevkit.

Objects marked difficult are not trained on, and count neither way in the mAP. For that, difficult.txt lists a link to
each validation picture, whose labels are those objects.
"""

import sys
from pathlib import Path
from xml.etree import ElementTree

from common.labels import Box, write_labels, write_list


def pictures_of(year: Path, split: str) -> list[Path]:
    stems = (year / "ImageSets" / "Main" / f"{split}.txt").read_text().split()
    return [year / "JPEGImages" / f"{stem}.jpg" for stem in stems]


def convert(picture: Path, labels: Path, names: list[str], *, difficult: bool) -> None:
    annotation = ElementTree.parse(picture.parent.parent / "Annotations" / f"{picture.stem}.xml")
    boxes = []
    for item in annotation.findall("object"):
        if (item.findtext("difficult", "0").strip() == "1") == difficult:
            left, top, right, bottom = (
                float(item.findtext(f"bndbox/{e}", "")) for e in ("xmin", "ymin", "xmax", "ymax")
            )
            # VOC counts pixels from 1, and its boxes include their last pixel.
            boxes.append(Box(names.index(item.findtext("name", "").strip()), left - 1, top - 1, right, bottom))
    width, height = (int(annotation.findtext(f"size/{side}", "")) for side in ("width", "height"))
    write_labels(labels, boxes, width, height)


def main() -> None:
    folder, names = Path(sys.argv[1]).absolute(), Path(sys.argv[2]).read_text().splitlines()
    voc2007, voc2012 = folder / "VOCdevkit" / "VOC2007", folder / "VOCdevkit" / "VOC2012"
    train = pictures_of(voc2007, "trainval") + pictures_of(voc2012, "trainval")
    valid = pictures_of(voc2007, "test")
    for picture in train + valid:
        convert(picture, picture.parent.parent / "labels" / f"{picture.stem}.txt", names, difficult=False)
    links = [folder / "difficult" / picture.name for picture in valid]
    for picture, link in zip(valid, links, strict=True):
        convert(picture, link.with_suffix(".txt"), names, difficult=True)
        link.unlink(missing_ok=True)
        link.symlink_to(".." / picture.relative_to(folder))
    for name, pictures in (("difficult", links), ("valid", valid), ("train", train)):
        write_list(folder / f"{name}.txt", pictures)
    print(f"Listed {len(train)} training and {len(valid)} validation pictures in {folder}")


if __name__ == "__main__":
    main()
