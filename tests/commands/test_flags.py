"""Help, and how the command line is read."""

import re
import shlex

import pytest

COMMANDS = [
    "train",
    "detector init",
    "detector train",
    "detector check",
    "detector test",
    "detector valid",
    "detector map",
    "detector recall",
    "detector calc_anchors",
    "detector demo",
    "detect",
    "classifier train",
    "classifier valid",
    "classifier predict",
    "partial",
    "import",
    "export",
    "compare",
    "doctor",
    "help",
]
MAP = ("detector", "map", "obj.data", "net.cfg", "net.weights")


@pytest.mark.parametrize("words", ["", "help", "--help", "-h", "detector --help"])
def test_help_lists_every_command(darknet, words):
    listed = re.findall(r"^  ([a-z]+(?: [a-z_]+)?) ", darknet(*words.split()).stdout, re.MULTILINE)
    assert listed == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(darknet, command):
    text = darknet("help", *command.split()).stdout
    assert text.startswith(f"usage: darknet {command} ")
    assert darknet(*command.split(), "--help").stdout == text
    assert darknet("-h", *command.split(), "no", "such", "files", "at", "all").stdout == text


def test_help_shows_a_commands_own_flags_and_defaults(darknet):
    text = darknet("help", "detect").stdout
    assert re.search(r"-thresh X .*\(default 0.24\)", text)
    assert "-points" not in text


def test_flags_may_stand_anywhere(darknet, case):
    last = darknet(*MAP, "-nogpu", "-points", 11, "-iou_thresh", 0.3).stdout
    assert "(mAP@0.30)" in last
    assert "used 11 Recall-points" in last
    assert darknet("-i", -1, "detector", "-points", 11, *MAP[1:3], "--iou_thresh", ".3", *MAP[3:]).stdout == last


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-iou_tresh 0.9", "unknown flag -iou_tresh; did you mean -iou_thresh?"),
        ("-dont-show", "did you mean -dont_show?"),
        ("--thresh=0.3", "did you mean -thresh, with a blank before the value?"),
        ("-frobnicate", "unknown flag -frobnicate; --help"),
        ("-thresh", "-thresh needs a value"),
        ("-thresh -nogpu", "-thresh needs a value"),
        ("-thresh 25", "-thresh 25: use a number from 0 to 1"),
        ("-thresh -0.1", "-thresh -0.1: use a number from 0 to 1"),
        ("-thresh nan", "-thresh nan: use a number"),
        ("-thresh 0,3", "with a decimal point"),
        ("-points 1", "-points 1: use 2 or more recalls"),
        ("-points 1.5", "-points 1.5: use a whole number"),
        ("-threads 99999999999999999999", "use a whole number from 1 to"),
        ("-precision fp", "use one of fp32|fp16|bf16"),
        ("-gpus 0,1", "-gpus 0,1: this command uses at most 1"),
        ("-gpus 0;1", "-gpus 0;1: use the numbers of GPUs"),
        ("-thresh 0.3 -thresh 0.4", "-thresh 0.4 contradicts -thresh 0.3"),
        ("-i 0 -gpus 1", "-gpus 1 contradicts -i 0"),
        ("-nogpu -gpus 2", "-nogpu contradicts the choice of GPU 2"),
        ("-seed 3", "`detector map` does not take -seed; `darknet help detector map` lists its flags"),
        ("-width 608", "`detector map` does not take -width"),
        ("-hier 0.5", "Darknet's -hier is not supported, and would change"),
        ("extra.jpg", "unexpected argument `extra.jpg`"),
        ("-letter_box 0", "unexpected argument `0`"),
        ("-thresh 0.3 1", "unexpected argument `1`"),
    ],
)
def test_an_invalid_flag_stops(darknet, case, flags, message):
    done = darknet(*MAP, *flags.split(), status=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_all_invalid_values_are_reported_at_once(darknet):
    assert darknet(*MAP, "-thresh", 2, "-points", "x", status=2).stderr.count("error: ") == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("detector trian a b", "unknown command `detector trian`; did you mean `detector train`?"),
        ("detecter test a b c", "did you mean `detector test`?"),
        ("train a b.cfg", "did you mean `detector train`?"),
        ("detector export a b c", "did you mean `export`?"),
        ("predict a b c", "`darknet detect MODEL IMAGE...` finds objects, and `classifier predict`"),
        ("val out", "`darknet detector map MODEL [DATASET]` validates"),
        ("train a b epochs=3", "use -epochs, with a blank"),
        ("train a b imgsz=320", "for imgsz, use -size N"),
        ("detect a b -iou 0.5", "unknown flag -iou; use -nms X"),
        ("detector train a b -epochs 3", "`darknet train DATASET OUT` does"),
        ("export a", "a project folder or a .pt may stand for CFG WEIGHTS"),
        ("detect yolo11n photo.jpg", "yolo11n has no trained weights"),
        ("yolo test a b", "unknown command `yolo`; `darknet help`"),
        ("partail a b c 1", "did you mean `partial`?"),
        ("nightmare", "unknown command `nightmare`; `darknet help`"),
        ("detector", "`detector` needs a second word"),
        ("classifier", "`classifier` needs a second word"),
        ("classifier predikt a b c", "did you mean `classifier predict`?"),
        ("detector map a b", "usage: darknet detector map DATA CFG WEIGHTS"),
        ("detector train a b -benchmark_layers -gpus 0,1", "-benchmark_layers times one device"),
        ("detector demo a b c d -benchmark -prefix f", "-benchmark writes no files"),
        ("detector calc_anchors a -width 416", "as in -width 416 -height 416"),
        ("detector train a b -letter_box", "write letter_box=1 in the cfg"),
        ("detector valid a b c -thresh 0.5", "`detector valid` does not take -thresh"),
        ("detector test a b c -iou_thresh 0.5", "`detector test` does not take -iou_thresh"),
        ("detector test a b c -overwrite", "-overwrite goes with -save_labels"),
        ("detector init a b -size 32x", "-size 32x: use a side"),
        ("detector init a b -size 416x0", "-size 416x0: use a side"),
        ("detector init a b -width 608", "`detector init` does not take -width; use -size WxH"),
        ("detector init a b -mjpeg_port 80", "`detector init` does not take -mjpeg_port"),
        ("export a b c.onnx -thresh 0.5", "-thresh goes with -nms"),
        ("detector test a b c -out -", "name a file in place of -"),
        ("detector check a b -gpus 0 -nogpu", "-nogpu contradicts the choice of GPU 0"),
        ("detector init a ''", "the output folder needs a name"),
        ("export a b b", "b: the output's name must end in .onnx"),
        ("partial a b c 0", "cannot keep 0 layers"),
        ("partial a b c all", "cannot keep all layers"),
    ],
)
def test_an_invalid_command_stops(darknet, words, message):
    assert message in darknet(*shlex.split(words), status=2).stderr


def test_flags_without_effect_warn_and_consume_their_value(darknet, case):
    done = darknet(*MAP[:2], "-mjpeg_port", 8090, "-out", "x.json", "-dont_show", *MAP[2:], "-nogpu")
    assert "warning: Darknet's -mjpeg_port is not supported" in done.stderr
    assert "warning: -out has no effect on `detector map`" in done.stderr
    assert "dont_show" not in done.stderr
    assert done.stdout == darknet(*MAP, "-nogpu").stdout


def test_a_1_after_a_switch_is_passed_over(project):
    (project.folder / "done.weights").write_bytes(project.trained("-nogpu"))
    expected = project.trained("done.weights", "-nogpu", "-clear")
    for words in ("done.weights", "-clear", 1), ("-clear", 1, "done.weights"):
        assert "-clear takes no value" in project.train(*words, "-nogpu").stderr
        assert project.weights() == expected
    assert project.trained("-nogpu", 1) == (project.folder / "done.weights").read_bytes()
    (project.folder / "done.weights").rename(project.folder / "1")
    assert project.trained("-nogpu", "-clear", 1) == expected


@pytest.mark.parametrize("name", ["net.weights", "net.conv.29", "net.backup"])
def test_weights_in_place_of_the_cfg_are_named_as_such(darknet, case, name):
    (case / "net.weights").rename(case / name)
    done = darknet(*MAP[:3], name, "net.cfg", "-nogpu", status=1)
    assert f"{name}:1: these are weights, where a text file is expected" in done.stderr


def test_the_rules_of_map_warn_without_map(project):
    warning = "warning: -mAP_epochs, -thresh and -iou_thresh have no effect without -map"
    assert warning in project.train("-nogpu", "-mAP_epochs", 2).stderr
    assert warning not in project.train("-nogpu", "-mAP_epochs", 2, "-patience", 50).stderr


def test_a_gpu_that_is_not_there_stops(darknet, case):
    by_index, by_list = (darknet(*MAP, flag, 99, status=1) for flag in ("-i", "-gpus"))
    assert by_index.stdout == ""
    assert by_index.stderr == by_list.stderr
