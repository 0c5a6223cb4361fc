#!/usr/bin/env python3
"""detect.py LIBRARY CFG WEIGHTS IMAGE...: prints the objects in some images, which run as one batch. Needs Pillow."""

import os
import sys
from ctypes import CDLL, POINTER, Structure, byref, c_char_p, c_float, c_int, c_void_p

from PIL import Image, ImageOps


class Options(Structure):
    _fields_ = (
        *((key, c_int) for key in ("device", "gpu", "batch", "threads", "letter_box")),
        ("reserved", c_int * 11),
    )


class DarknetImage(Structure):
    _fields_ = (
        ("pixels", c_char_p),
        *((key, c_int) for key in ("width", "height", "stride", "format")),
        ("reserved", c_int * 10),
    )


class Object(Structure):
    _fields_ = (
        *((key, c_int) for key in ("image", "class_id")),
        *((key, c_float) for key in ("score", "left", "top", "width", "height")),
        ("reserved", c_int * 9),
    )


def read(path: str) -> DarknetImage:
    upright = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    return DarknetImage(upright.tobytes(), *upright.size)


def main(library_path: str, cfg: str, weights: str, *paths: str) -> None:
    library = CDLL(os.path.abspath(library_path))
    library.darknet_open.restype = c_void_p
    library.darknet_last_error.restype = c_char_p

    images = (DarknetImage * len(paths))(*map(read, paths))
    detector = c_void_p(library.darknet_open(os.fsencode(cfg), os.fsencode(weights), byref(Options(batch=len(paths)))))
    if not detector:
        sys.exit(os.fsdecode(library.darknet_last_error()))

    objects = POINTER(Object)()
    count = library.darknet_detect(detector, images, len(paths), c_float(0.25), c_float(0.45), byref(objects))
    if count < 0:
        sys.exit(os.fsdecode(library.darknet_last_error()))
    for o in objects[:count]:
        box = f"{o.left:.2f} {o.top:.2f} {o.width:.2f} {o.height:.2f}"
        print(f"{paths[o.image]}: class {o.class_id}, score {o.score:.4f}, box {box}")
    library.darknet_close(detector)


if __name__ == "__main__":
    if len(sys.argv) < 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
