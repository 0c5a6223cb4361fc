"""A .weights file for any cfg, scaled so that the image still matters at the heads and nothing overflows."""

import functools
import math
import struct

import numpy as np
from common.cfg_file import read_cfg

HEADER = struct.pack("<3iQ", 0, 2, 5, 0)
GAIN_BEFORE = {"shortcut": 0.4, "yolo": 0.5, "Gaussian_yolo": 0.5, "region": 0.5, "detection": 0.5}


def number(layer, key, default=1):
    return int(layer.get(key, default))


def sources(layer, key, shapes):
    return [shapes[int(index)] for index in layer[key].split(",")]


def output_shape(layer, shape, shapes):
    """Channels, height and width, given those of the preceding layer and of all earlier ones."""
    (c, h, w), kind, stride = shape, layer["type"], number(layer, "stride")

    def slide(channels, size, padding):
        strides = number(layer, "stride_y", stride), number(layer, "stride_x", stride)
        return channels, *((side + padding - size) // step + 1 for side, step in zip((h, w), strides, strict=True))

    if kind in ("convolutional", "local"):
        size = number(layer, "size")
        padding = size // 2 if number(layer, "pad", 0) else number(layer, "padding", 0)
        return slide(number(layer, "filters"), size, 2 * padding)
    if kind in ("maxpool", "local_avgpool"):
        size = number(layer, "size", stride)
        return slide(number(layer, "out_channels", c), size, number(layer, "padding", size - 1))
    if kind == "route":
        joined = sources(layer, "layers", shapes)
        return sum(part[0] for part in joined) // number(layer, "groups"), *joined[0][1:]
    if kind == "upsample":
        return (c, h * stride, w * stride) if stride > 0 else (c, h // -stride, w // -stride)
    if kind in ("reorg", "reorg3d"):
        factor = stride if "reverse" in layer else 1 / stride
        return round(c / factor**2), round(h * factor), round(w * factor)
    if kind == "scale_channels":
        return sources(layer, "from", shapes)[0]
    if kind == "attention":
        values = c - 2 * number(layer, "heads") * number(layer, "key_channels")
        return values * (1 + number(layer, "append_values", 0)), h, w
    if kind == "crop":
        return c, number(layer, "crop_height"), number(layer, "crop_width")
    if kind in ("connected", "avgpool"):
        return number(layer, "output", c), 1, 1
    return shape


@functools.cache
def noise():
    return np.random.default_rng(0).standard_normal(1_000_003, np.float32)


def weights(rng, outputs, inputs, gain):
    """Pieces of one stock of noise, as drawing a billion values would take longer than the tests."""
    for left in range(outputs * inputs, 0, -500_009):
        yield noise()[rng.integers(400_000) :][: min(left, 500_009)] * np.float32(gain / inputs**0.5)


def statistics(rng, count, scale):
    return [scale * rng.uniform(0.8, 1.2, count), rng.normal(0, 0.2, count), scale**2 * rng.uniform(0.8, 1.2, count)]


def arrays(layer, before, shape, gain, scale, rng):
    kind, count, taps = layer["type"], shape[0], number(layer, "size") ** 2
    normalized = number(layer, "batch_normalize", 0)
    if kind == "convolutional" and "share_index" not in layer:
        yield from [rng.normal(0, 0.2, count), *(statistics(rng, count, scale) if normalized else [])]
        yield from weights(rng, count, before[0] // number(layer, "groups") * taps, gain)
    elif kind == "connected":
        yield rng.normal(0, 0.2, count)
        yield from weights(rng, count, math.prod(before), gain)
        yield from statistics(rng, count, scale) if normalized else []
    elif kind == "local":
        yield rng.normal(0, 0.2, math.prod(shape))
        yield from weights(rng, math.prod(shape), before[0] * taps, gain)
    elif kind == "batchnorm":
        yield from [rng.normal(0, 0.2, count), *statistics(rng, count, scale)]
    elif "weights_type" in layer:
        terms = 1 + len(layer["from"].split(","))
        yield rng.uniform(0.5, 1.5, terms * (count if layer["weights_type"] == "per_channel" else 1))


def write_random_weights(cfg, path, rng, scale=1):
    """`scale` multiplies batch norm's scales and deviations alike."""
    net, *layers = read_cfg(cfg)
    shape, shapes = [number(net, key) for key in ("channels", "height", "width")], []
    with path.open("wb") as file:
        file.write(HEADER)
        for layer, after in zip(layers, [*layers[1:], net], strict=True):
            before, shape = shape, output_shape(layer, shape, shapes)
            gain = GAIN_BEFORE.get(after["type"], 1.3) if shapes else 6
            file.writelines(array.astype("<f4", copy=False) for array in arrays(layer, before, shape, gain, scale, rng))
            shapes.append(shape)
