"""The files of `detector valid`: their ids, and what a run that does not finish leaves behind."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from annotated import Annotated, coco
from random_weights import write_random_weights
from training import NET, conv, head, section

IDS_V1 = Path(__file__).resolve().parents[1] / "ids/v1.ids"
VALID = ("detector", "valid", "obj.data", "net.cfg", "net.weights", "-nogpu")
SHOTS = [f"shot{n}" for n in (31, 47, 52, 68, 75, 80, 81, 82, 83, 84)]


@pytest.fixture
def data(case, darknet):
    return Annotated(case, darknet)


def append(path, text):
    path.write_text(path.read_text() + text)


def coco_results(data, cfg="net.cfg", weights="net.weights"):
    append(data.out / "model.data", "eval = coco\n")
    data.darknet("detector", "valid", "out/model.data", cfg, weights, "-nogpu")
    return json.loads((data.out.parent / "results/coco_results.json").read_text())


def pycocotools_ap50(instances, results, image_ids=None):
    truth = pytest.importorskip("pycocotools.coco").COCO(instances)
    evaluation = pytest.importorskip("pycocotools.cocoeval").COCOeval(truth, truth.loadRes(results), "bbox")
    evaluation.params.imgIds = image_ids or evaluation.params.imgIds
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats[1]


@pytest.mark.parametrize(
    ("image_ids", "category_ids"),
    [(range(10), [0, 1, 2]), (range(2**60, 2**60 + 10), [5, 13, 900]), ([f'"{n}"\té' for n in range(10)], "123")],
    ids=["from zero", "large", "text"],
)
def test_results_carry_the_ids_of_the_json_that_init_read(data, image_ids, category_ids):
    instances = coco(data.images(SHOTS), list(zip(category_ids, "aba", strict=True)), ids=image_ids)
    data.put("instances.json", instances | {"info": {}})
    data.init()
    results = coco_results(data)
    held_out = {image_ids[SHOTS.index(path.stem)] for path in data.listed("valid")}
    assert {row["image_id"] for row in results} == held_out
    assert {row["category_id"] for row in results} == set(category_ids)
    # With the detections as the labels, only ids that match give pycocotools a full score.
    found = [row for row in results if min(row["bbox"][2:]) > 0]
    labels = [row | {"id": number, "iscrowd": 0, "area": 1} for number, row in enumerate(found, 1)]
    data.put("instances.json", instances | {"info": {}, "annotations": labels})
    assert pycocotools_ap50(data.root / "instances.json", found) == pytest.approx(1)


def test_pycocotools_scores_the_results_against_the_json_that_init_read(data, shared):
    folder = shared / "data/coco50"
    instances = json.loads((folder / "instances.json").read_text())
    for records, keys in ("images", ["id"]), ("categories", ["id"]), ("annotations", ["image_id", "category_id"]):
        for record in instances[records]:
            record.update({key: 7 * record[key] + 3 for key in keys})
    data.put("instances.json", instances)
    shutil.copytree(folder / "images", data.root / "images", ignore=shutil.ignore_patterns("*.txt"))
    data.init()
    (data.out / "valid.txt").write_text("".join(f"{path}\n" for path in data.listed()))
    results = coco_results(data, folder / "yolo-fastest-1.1.cfg", folder / "yolo-fastest-1.1.weights")
    assert pycocotools_ap50(data.root / "instances.json", results) == pytest.approx(0.387, abs=0.005)


def test_each_image_gets_the_category_ids_of_its_own_json(data):
    data.put("train.json", coco(data.images(SHOTS[:3]), list(enumerate("abc"))))
    data.put("val.json", coco(data.images(SHOTS[3:5]), [(7, "c"), (8, "a")]))
    data.init()
    shutil.copy(data.out / "model.data", data.out.parent / "obj.data")
    data.darknet(*VALID)
    by_name = {name: (data.out.parent / f"results/comp4_det_test_{name}.txt").read_text().splitlines() for name in "ca"}
    results = coco_results(data)
    for own, name in (7, "c"), (8, "a"):
        scores = [row["score"] for row in results if row["category_id"] == own]
        assert scores == [float(line.split()[1]) for line in by_name[name]] != []
    assert len(results) == sum(map(len, by_name.values()))


def test_a_folder_without_a_file_of_ids_takes_them_from_the_names(data):
    """Release 1.0.0 wrote such folders."""
    data.put("instances.json", coco(data.images(SHOTS), list(enumerate("abc"))))
    data.init()
    (data.out / "model.ids").unlink()
    lines = (data.out / "model.data").read_text().splitlines(keepends=True)
    (data.out / "model.data").write_text("".join(line for line in lines if not line.startswith("coco_ids")))
    assert {row["image_id"] for row in coco_results(data)} == {int(path.stem[4:]) for path in data.listed("valid")}


def with_ids(case, *images):
    shutil.copyfile(IDS_V1, case / "v1.ids")
    append(case / "obj.data", "eval = coco\ncoco_ids = v1.ids\n")
    (case / "list.txt").write_text("".join(f"./images/{number:06}.png\n" for number in images))


def test_version_1_of_the_file_of_ids_is_read(darknet, case):
    with_ids(case, 3, 10)
    assert "were of classes for which the images' JSON has no category" in darknet(*VALID).stderr
    results = json.loads((case / "results/coco_results.json").read_text())
    pairs = {(row["image_id"], row["category_id"]) for row in results}
    assert pairs == {(image, category) for image in (700, 'a "b"') for category in (4, "bee")}


@pytest.mark.parametrize(
    ("images", "old", "new", "message"),
    [
        ([3, 17], "", "", "both have the id 700"),
        ([3, 24], "", "", "v1.ids has no id for ./images/000024.png"),
        ([3], "ids\t1", "ids\t2", "it has version 2"),
        ([3], "\t4\t2", "\t4\t3", "v1.ids:3: it has a class 3, but the cfg has 3 classes"),
        ([3], "\t700", "\t7}", "v1.ids:5: this is not a line of the file of ids"),
    ],
)
def test_ids_that_would_be_wrong_are_refused(darknet, case, images, old, new, message):
    with_ids(case, *images)
    (case / "v1.ids").write_text(IDS_V1.read_text().replace(old, new))
    assert message in darknet(*VALID, status=1).stderr


def test_rows_stay_whole_whatever_the_names_hold(data, case):
    names = data.images(["frame.0001.ppm", "frame.0002.ppm", "my photo.ppm"])
    (case / "list.txt").write_text("".join(f"set/{name}\n" for name in names))
    data.darknet(*VALID)
    rows = [line.split() for path in (case / "results").iterdir() for line in path.read_text().splitlines()]
    assert {len(row) for row in rows} == {6}
    assert {row[0] for row in rows} == {"frame.0001", "frame.0002", "my%20photo"}


def with_classes(case, classes):
    (case / "net.cfg").write_text(section("net", **NET) + conv(8, stride=8) + head(classes=classes))
    write_random_weights(case / "net.cfg", case / "net.weights", np.random.default_rng(0))
    (case / "obj.names").write_text("".join(f"c{number}\n" for number in range(classes)))
    (case / "obj.data").write_text("names = obj.names\nvalid = list.txt\n")


def limited(option, limit):
    return ("sh", "-c", f'ulimit {option} {limit} && exec "$@"', "sh")


def test_there_may_be_more_classes_than_open_files(darknet, case):
    with_classes(case, 100)
    darknet(*VALID, launcher=limited("-n", 16))
    assert sum(path.stat().st_size > 0 for path in (case / "results").iterdir()) == 100


def old_results(case):
    (case / "results").mkdir()
    for name in ("ant", "bee", "cow"):
        (case / f"results/comp4_det_test_{name}.txt").write_text("old")


def results_now(case):
    return [path.read_text() for path in (case / "results").iterdir()]


def test_a_limit_on_file_size_is_named_and_leaves_the_old_results(darknet, case):
    old_results(case)
    assert "ulimit -f" in darknet(*VALID, launcher=limited("-f", 1), status=1).stderr
    assert results_now(case) == ["old"] * 3


def test_no_class_file_is_replaced_unless_all_can_be(darknet, case):
    old_results(case)
    last = case / "results/comp4_det_test_cow.txt"
    last.unlink()
    last.mkdir()
    assert "comp4_det_test_cow.txt: cannot write" in darknet(*VALID, status=1).stderr
    last.rmdir()
    assert results_now(case) == ["old"] * 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_the_old_results(binary, case, number):
    old_results(case)
    cfg = case / "net.cfg"
    cfg.write_text(cfg.read_text().replace("=32", "=2048"))  # minutes of work
    with subprocess.Popen([binary, *VALID], cwd=case, stderr=subprocess.PIPE, text=True) as process:
        assert any("Using the CPU" in line for line in process.stderr)
        process.send_signal(number)
        assert ("interrupted by" in process.stderr.read()) == (number != signal.SIGKILL)
        assert process.wait() == -number
    assert results_now(case) == ["old"] * 3
