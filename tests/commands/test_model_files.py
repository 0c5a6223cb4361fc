"""A damaged .weights file or a slip in the cfg stops every command."""

import ctypes
import os

import pytest

MODEL = ("net.cfg", "net.weights")
IMAGE = "images/000010.png"
COMMANDS = [
    ("detector", "map", "obj.data", *MODEL, "-nogpu"),
    ("detector", "valid", "obj.data", *MODEL, "-nogpu"),
    ("detector", "test", "obj.data", *MODEL, IMAGE, "-nogpu"),
    ("detector", "train", "obj.data", *MODEL, "-nogpu", "-clear"),
    ("detector", "init", "images", "out", "-model", "net.cfg", "-weights", "net.weights"),
    ("detect", *MODEL, IMAGE, "-nogpu"),
    ("export", *MODEL, "net.onnx"),
    ("partial", *MODEL, "net.conv.1", 1),
]


def swap(old, new):
    return lambda content: content.replace(old, new)


SLIPS = {
    "weights_end_in_zeros": ("net.weights", lambda whole: whole[:2000].ljust(len(whole), b"\0"), "unfinished download"),
    "weights_with_a_hole": ("net.weights", lambda whole: whole[:2048] + bytes(1024) + whole[3072:], "zeros in a row"),
    "capital_activation": (
        "net.cfg",
        swap(b"=leaky", b"=Leaky"),
        "activation=Leaky: unknown value; did you mean leaky?",
    ),
    "near_miss_key": ("net.cfg", swap(b"batch_normalize", b"batch_normalise"), "did you mean batch_normalize?"),
    "longer_key": ("net.cfg", swap(b"activation=leaky", b"activation_function=leaky"), "did you mean activation?"),
    "stray_line": ("net.cfg", swap(b"activation=leaky", b"activation: leaky"), "is neither [section] nor key=value"),
}


@pytest.fixture(params=SLIPS)
def cause(request, case):
    """Spoils a file of a model that could be trained, and gives what the error must say."""
    name, spoil, message = SLIPS[request.param]
    cfg = case / "net.cfg"
    cfg.write_text(cfg.read_text().replace("batch=1\n", "batch=2\nmax_batches=2\n"))
    (case / name).write_bytes(spoil((case / name).read_bytes()))
    return message


def test_every_command_stops_and_writes_nothing(darknet, case, cause):
    before = {path for path in case.rglob("*") if path.is_file()}
    for command in COMMANDS:
        errors = darknet(*command, status=1).stderr
        assert any(line.startswith("error: ") and cause in line for line in errors.splitlines()), (command, errors)
    assert {path for path in case.rglob("*") if path.is_file()} == before


def test_the_library_stops(library, cause):
    darknet = ctypes.CDLL(os.fspath(library))
    darknet.load_network.restype, darknet.darknet_last_error.restype = ctypes.c_void_p, ctypes.c_char_p
    assert darknet.load_network(b"net.cfg", b"net.weights", 0) is None
    assert cause in darknet.darknet_last_error().decode()
