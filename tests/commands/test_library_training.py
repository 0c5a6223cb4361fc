"""What libdarknet.so does beside detecting, held against the command line."""

import _ctypes
import locale
import os
import re
import shutil
import subprocess
import threading
from ctypes import POINTER, byref, c_char_p, c_int, pointer
from pathlib import Path

import libdarknet as api
import pytest
from test_library import MODEL, ROOT, compile_example, isolated, open_detector
from training import log_lines, scores

FILES = (b"shapes.data", b"net.cfg")


@pytest.fixture
def run(library, project):
    """A project in the working folder, in place of the golden case's cfg."""
    project.cfg(max_batches=30)
    return project


def train_options(**fields):
    return api.TrainOptions(device=api.CPU, seed=1, seed_given=1, **fields)


def steps_of(lib, trainer):
    step = api.Step()
    while lib.darknet_train_step(trainer, byref(step)):
        yield step


def close(lib, trainer, status=0):
    result = api.TrainResult()
    assert lib.darknet_train_close(trainer, byref(result)) == status, lib.darknet_last_error()
    return result


def saved(tag):
    return bytes(Path(f"backup/net_{tag}.weights").resolve())


def take_log(lib):
    """Keep the result for as long as the library is used."""
    lines = []
    write = api.WriteLog(lambda _, level, text: lines.append((level, text.decode())))
    lib.darknet_set_log(write, None, None)
    return lines, write


def test_the_c_example_gives_the_bytes_of_the_command_line(library, run, darknet):
    assert len((ROOT / "examples/train.c").read_text().splitlines()) < 60
    compile_example("train", library)
    printed = darknet("shapes.data", "net.cfg", "example.onnx", program="./example").stdout
    weights = run.weights()
    shutil.rmtree(run.backup)

    assert run.trained("-map", "-precision", "fp32") == weights
    final = "backup/net_final.weights"
    darknet("export", "net.cfg", final, "command.onnx")
    assert Path("example.onnx").read_bytes() == Path("command.onnx").read_bytes()
    mean = re.search(r"\(mAP@0.50\) = (\S+),", run.run("map", final, "-precision", "fp32").stdout)[1]
    coco = re.search(r"\] = (\S+)", run.run("map", final, "-precision", "fp32", "-coco").stdout)[1]
    assert float(mean) > 0 and f"mAP {mean}, COCO AP {coco}\n" in printed and "iteration 30 of 30" in printed


@isolated
def test_steps_give_the_values_of_the_log(library, run, capfd):
    run.cfg(max_batches=120)
    lib = api.load(library)
    trainer = lib.darknet_train_open(*FILES, None, train_options(map=1, map_epochs=5))
    iterations, maps = [], []
    for step in steps_of(lib, trainer):
        if step.metrics:
            maps.append(step.metrics[0].all.ap)
        else:
            iterations.append((step.iteration, step.loss, step.average_loss, step.learning_rate, step.images))
    result = close(lib, trainer)
    assert capfd.readouterr() == ("", "")
    assert (result.end, result.iteration, result.best_map) == (api.COMPLETE, 120, max(maps))
    assert (result.weights, result.best_weights) == (saved("final"), saved("best"))
    again = close(lib, lib.darknet_train_open(*FILES, result.weights, train_options(map=1)))
    assert (again.end, again.best_map, again.weights) == (api.COMPLETE, result.best_map, result.weights)
    assert os.path.samefile(again.best_weights, result.best_weights)

    printed = run.train("-nogpu", "-map", "-mAP_epochs", 5).stdout
    assert len(maps) == 2 and maps == pytest.approx(scores(printed), abs=1e-6)
    assert iterations == [pytest.approx(tuple(line), abs=1e-6) for line in log_lines(printed)]


@pytest.mark.parametrize("by", ["flag", "closing"])
@isolated
def test_a_run_that_ends_early_resumes_to_the_same_bytes(library, run, by):
    whole = run.trained("-nogpu")
    shutil.rmtree(run.backup)
    lib, cancel = api.load(library), c_int(0)
    trainer = lib.darknet_train_open(*FILES, None, train_options(cancel=pointer(cancel)))
    for step in steps_of(lib, trainer):
        cancel.value = by == "flag" and step.iteration == 7
        if by == "closing" and step.iteration == 7:
            break
    result = close(lib, trainer)
    assert (result.end, result.iteration, result.weights) == (api.CANCELLED, 7, saved("last"))

    trainer = lib.darknet_train_open(*FILES, result.weights, api.TrainOptions(device=api.CPU))
    assert [step.iteration for step in steps_of(lib, trainer)] == list(range(8, 31))
    assert Path(close(lib, trainer).weights.decode()).read_bytes() == whole


@isolated
def test_checkpoints_stay_in_their_folder_when_the_program_leaves_it(library, run):
    lib, last = api.load(library), saved("last")
    trainer = lib.darknet_train_open(*FILES, None, train_options())
    assert lib.darknet_train_step(trainer, None)
    os.chdir("valid")
    Path("backup").mkdir()
    assert close(lib, trainer).weights == last and run.tags() == {"last"}
    assert not os.listdir("backup") and not list(run.backup.glob(".*.lock"))


def use_decimal_commas():
    """Builds the locale, since a machine need not have one."""
    Path("charmap").write_text("CHARMAP\n<U002C> \\x2c\nEND CHARMAP\n")
    Path("numeric").write_text('LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n')
    subprocess.run(["localedef", "--quiet", "-c", "-f", "./charmap", "-i", "./numeric", "./commas"], check=False)
    os.environ["LOCPATH"] = os.getcwd()
    locale.setlocale(locale.LC_NUMERIC, "commas")


@isolated
def test_the_programs_locale_changes_no_file_and_is_kept(library, run):
    lib = api.load(library)
    for name in ("train", "valid"):
        shutil.copytree(name, f"set/{name}")
    shutil.copy("shapes.names", "set")

    def files():
        assert lib.darknet_init(b"set", b"out", api.InitOptions(model=b"net.cfg")) == 0, lib.darknet_last_error()
        trainer = lib.darknet_train_open(*FILES, None, train_options(map=1))
        list(steps_of(lib, trainer))
        assert lib.darknet_export(b"net.cfg", close(lib, trainer).weights, b"net.onnx", None) == 0
        rows = [line.split(",") for line in Path("backup/net_metrics.csv").read_text().splitlines()]
        made = Path("out/model.cfg").read_text(), Path("net.onnx").read_bytes(), [row[4:] for row in rows]
        shutil.rmtree("out")
        shutil.rmtree("backup")
        return made

    expected = files()
    use_decimal_commas()
    assert files() == expected and locale.localeconv()["decimal_point"] == ","


@isolated
def test_a_run_that_is_starting_on_the_cpu_holds_up_no_other_thread(library, run):
    lib, held_up = api.load(library), []
    other = threading.Thread(target=lib.darknet_validate, args=(None, None, None, None))

    def meanwhile():
        if not other.ident:
            other.start()
            other.join(20)
            held_up.append(other.is_alive())

    write = api.WriteLog(lambda _, level, text: text.startswith(b"Using the CPU") or meanwhile())
    lib.darknet_set_log(write, None, None)
    close(lib, lib.darknet_train_open(*FILES, None, train_options()))
    assert held_up == [False]


@isolated
def test_the_library_stays_loaded_for_libtiffs_handlers(library):
    copy = os.path.abspath(shutil.copy(library, "copy.so"))
    _ctypes.dlclose(api.load(copy)._handle)
    assert copy in Path("/proc/self/maps").read_text()


@isolated
def test_validate_gives_the_figures_of_detector_map(library, darknet):
    lib = api.load(library)
    owned = lib.darknet_validate(b"obj.data", *MODEL, api.ValidateOptions(device=api.CPU, points=11, thresh=0.3))
    metrics, command = owned[0], ("detector", "map", "obj.data", "net.cfg", "net.weights", "-nogpu")
    printed = darknet(*command, "-points", 11, "-thresh", 0.3).stdout
    assert (metrics.class_count, metrics.images) == (3, 5) and f"= {metrics.all.ap:f}, or" in printed
    assert f"TP = {metrics.all.true_positives}, FP = {metrics.all.false_positives}, FN" in printed
    for c in metrics.classes[:3]:
        assert f"name = {c.name.decode()}, ap = {100 * c.ap:.2f}%" in printed
        assert f"{c.labels:7} {c.precision:10.4f} {c.recall:7.4f}" in printed
    assert [f"{value:.4f}" for value in metrics.coco] == re.findall(r"\] = (\S+)", darknet(*command, "-coco").stdout)
    lib.darknet_free_metrics(owned)


@isolated
def test_an_installed_library_finds_the_shipped_models_and_logs_the_summary(library, run, darknet, capfd):
    Path("set").mkdir()
    for name in ("train", "valid", "shapes.names"):
        shutil.move(name, "set")
    shutil.copytree(ROOT / "cfg", "usr/share/darknet/cfg")
    Path("usr/lib/x86_64-linux-gnu").mkdir(parents=True)
    lib = api.load(shutil.copy(library, "usr/lib/x86_64-linux-gnu"))
    lines, _write = take_log(lib)
    options = api.InitOptions(model=b"yolov4-tiny", width=64, height=96, seed=3)
    assert lib.darknet_init(b"set", b"out", options) == 0, lib.darknet_last_error()
    assert capfd.readouterr() == ("", "")
    cfg = Path("out/model.cfg").read_text()
    shutil.rmtree("out")
    done = darknet("detector", "init", "set", "out", "-model", "yolov4-tiny", "-size", "64x96", "-seed", 3)
    assert cfg == Path("out/model.cfg").read_text()
    assert done.stdout == "".join(f"{text}\n" for level, text in lines if level == api.RESULT)

    assert lib.darknet_init(b"set", b"other", api.InitOptions(model=b"yolov9")) == -1
    assert b"usr/lib/x86_64-linux-gnu/../../share/darknet/cfg are: " in lib.darknet_last_error()
    assert lib.darknet_init(b"set", b"other", api.InitOptions(cancel=pointer(c_int(1)))) == -1
    assert lib.darknet_last_error_kind() == api.CANCELLED_ERROR and not Path("other").exists()
    assert lib.darknet_last_error() == b"init was cancelled, and nothing was kept in other"


@isolated
def test_class_names(library):
    lib, names = api.load(library), POINTER(c_char_p)()
    Path("net.names").write_text("too few\n")
    detector = open_detector(lib, ["-nogpu"])
    assert lib.darknet_class_names(detector, byref(names)) == -1 and b"net.names" in lib.darknet_last_error()
    Path("net.names").write_text("a\nb\nc\n")
    assert lib.darknet_class_names(detector, byref(names)) == 3 and names[:3] == [b"a", b"b", b"c"]


@isolated
def test_failures_have_a_kind(library, run):
    lib, raised = api.load(library), pointer(c_int(1))
    assert lib.darknet_last_error_kind() == 0
    run.train("-nogpu")
    model = (b"net.cfg", b"backup/net_final.weights")
    for call, kind, message in [
        (lambda: lib.darknet_train_open(*FILES, b"absent.weights", train_options()), api.NOT_FOUND, b"absent"),
        (lambda: lib.darknet_train_open(None, b"net.cfg", None, None), api.INPUT, b".data file is null"),
        (lambda: lib.darknet_train_open(*FILES, None, api.TrainOptions(seed=5)), api.INPUT, b"seed_given"),
        (lambda: lib.darknet_train_open(*FILES, None, train_options(patience=-1)), api.INPUT, b"patience is -1"),
        (lambda: lib.darknet_train_open(*FILES, None, train_options(reserved=(1,))), api.INPUT, b"reserved"),
        (lambda: lib.darknet_train_open(*FILES, None, train_options(cancel=raised)), api.CANCELLED_ERROR, b"cancel"),
        (lambda: lib.darknet_validate(FILES[0], *model, api.ValidateOptions(points=1)), api.INPUT, b"points is 1"),
        (
            lambda: lib.darknet_validate(FILES[0], *model, api.ValidateOptions(cancel=raised)),
            api.CANCELLED_ERROR,
            b"cancel",
        ),
        (lambda: lib.darknet_init(b"train", b"out", api.InitOptions(width=64)) + 1, api.INPUT, b"height is 0"),
        (lambda: lib.darknet_export(*model, b"net.cfg", None) + 1, api.INPUT, b"must end in .onnx"),
    ]:
        assert not call()
        assert message in lib.darknet_last_error() and lib.darknet_last_error_kind() == kind
    assert not lib.darknet_train_step(None, None) and close(lib, None, status=-1).end == api.FAILED

    run.cfg(max_batches=300, learning_rate=1e30)
    trainer = lib.darknet_train_open(*FILES, None, train_options())
    assert len(list(steps_of(lib, trainer))) < 300
    assert close(lib, trainer, status=-1).end == api.FAILED and lib.darknet_last_error_kind() == api.DIVERGED
