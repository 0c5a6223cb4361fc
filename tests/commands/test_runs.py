"""A run's record, the further columns of its CSV, and `compare`."""

import csv
import re
import shutil
from pathlib import Path

import pytest
from training import BODY, anchor_free, head

FIXTURES = Path(__file__).resolve().parents[1] / "resume"


def facts(path):
    return re.findall(r"^# (\w+): (.*)$", path.read_text(), re.M)


def rows(project):
    return list(csv.DictReader((project.backup / "net_metrics.csv").read_text().splitlines()))


def test_the_record_is_enough_to_repeat_a_run_and_is_moved_with_it(project):
    project.cfg(anchor_free("dfl"), max_batches=2)
    weights, path = project.trained("-nogpu", seed=None), project.backup / "net_run.cfg"
    first, record = path.read_text(), dict(facts(path))
    assert record["command"].endswith(" detector train shapes.data net.cfg -nogpu")
    assert record["darknet"].replace(", ", "\n") in project.darknet("--version").stdout
    assert f"seed: {record['seed']}\n" in (project.backup / "report.html").read_text()
    shutil.copy(path, project.folder / "net.cfg")
    assert project.trained("-nogpu", seed=record["seed"]) == weights
    assert (project.backup / "net-old-1/net_run.cfg").read_text() == first != path.read_text()
    assert dict(facts(path))["training_set"] == record["training_set"]

    label = project.folder / "train/000.txt"
    label.write_text(re.sub(r"^\d", lambda digit: str((int(digit[0]) + 1) % 3), label.read_text()))
    project.train("-nogpu")
    assert dict(facts(path))["training_set"] != record["training_set"]


def test_a_resume_keeps_the_commands_of_version_1(project):
    project.train("-nogpu")
    path = project.backup / "net_run.cfg"
    shutil.copy(FIXTURES / "net_run.cfg", path)
    old = [value for key, value in facts(path) if key.endswith("command")]
    project.cfg(max_batches=12)
    project.train("backup/net_last.weights", "-nogpu", seed=None)
    assert [value for key, value in facts(path) if key == "earlier_command"] == old
    assert {("from_iteration", "10"), ("seed", "1"), ("first_weights", "first try.weights")} <= set(facts(path))


def test_the_terms_add_up_and_the_figures_are_those_of_map(project):
    project.cfg(BODY + head() + "[route]\nlayers=1\n" + head(), max_batches=150, learning_rate=0.01)
    shutil.copytree(project.folder / "valid", project.folder / "hard")
    for path in (project.folder / "valid").glob("00[01].txt"):
        path.write_text("")  # their boxes are only difficult ones now
    (project.folder / "hard.txt").write_text((project.folder / "valid.txt").read_text().replace("valid/", "hard/"))
    project.data(difficult="hard.txt")
    project.train("-nogpu", "-map", "-thresh", 0.05)
    for row in rows(project):
        assert float(row["box_loss"]) + float(row["score_loss"]) == pytest.approx(float(row["loss"]), rel=1e-4)
        assert row["cls_loss"] == "" and bool(row["map50_95"]) == bool(row["score"])
    flags = "backup/net_final.weights", "-nogpu", "-thresh", 0.05, "-iou_thresh"
    printed = [project.run("map", *flags, percent / 100).stdout for percent in range(50, 100, 5)]
    maps = [float(re.search(r"\(mAP@\S+\) = ([\d.]+)", text)[1]) for text in printed]
    assert maps[0] > maps[3] > 0 and float(row["map50_95"]) == pytest.approx(sum(maps) / 10, abs=2e-6)
    hits, wrong, missed = map(int, re.search(r"TP = (\d+), FP = (\d+), FN = (\d+)", printed[0]).groups())
    expected = [hits / (hits + wrong), hits / (hits + missed)]
    assert hits and [float(row["precision"]), float(row["recall"])] == pytest.approx(expected, abs=1e-6)
