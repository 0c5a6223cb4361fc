"""A project folder as one operand."""

import shutil

import pytest
from data_sets import DataSet

QUICK = ("-nogpu", "-threads", 1)


@pytest.fixture
def data(tmp_path, darknet):
    data = DataSet(tmp_path, darknet)
    data.labelled(*(f"p{i}" for i in range(10)))
    data.put("classes.txt", "cat\ndog\n")
    return data


def train_briefly(data, darknet):
    data.init()
    cfg = data.out / "model.cfg"
    lines = [line for line in cfg.read_text().splitlines() if not line.startswith(("max_batches", "burn_in"))]
    cfg.write_text("\n".join(lines).replace("[net]\n", "[net]\nmax_batches=2\n"))
    darknet("detector", "train", "out", "-map", *QUICK)


def test_a_folder_stands_for_its_files(data, darknet, tmp_path):
    train_briefly(data, darknet)
    weights = min((data.out / "backup").glob("model_[bf]*.weights")).relative_to(tmp_path)
    short = darknet("detector", "map", "out", *QUICK)
    assert f"Using {weights}" in short.stderr
    assert short.stdout == darknet("detector", "map", "out/model.data", "out/model.cfg", weights, *QUICK).stdout
    assert short.stdout == darknet("detector", "map", "out", "set", *QUICK).stdout
    for command in (["detect"], ["detector", "test"]):
        assert "cat" in darknet(*command, "out", "set/p0.ppm", "-thresh", 0, *QUICK).stdout
    darknet("export", "out", "short.onnx")
    darknet("export", "out/model.cfg", weights, "long.onnx")
    assert (tmp_path / "short.onnx").read_bytes() == (tmp_path / "long.onnx").read_bytes()
    assert "Using" not in darknet("export", "out", "out/backup/model_last.weights", "last.onnx").stderr


def test_an_untrained_folder_says_so(data, darknet):
    data.init()
    assert "no trained weights yet" in darknet("detect", "out", "set/p0.ppm", status=1).stderr


def test_another_data_set_is_matched_by_class_names(data, darknet, tmp_path):
    train_briefly(data, darknet)
    other = shutil.copytree(data.root, tmp_path / "other")
    same = darknet("detector", "map", "out", "other", *QUICK)
    assert "on 10 images" in same.stderr
    (other / "classes.txt").write_text("dog\nCat\n")
    for labels in other.glob("p*.txt"):
        labels.write_text("1" + labels.read_text()[1:])
    assert darknet("detector", "map", "out", "other", *QUICK).stdout == same.stdout
    (other / "classes.txt").write_text("dog\nfox\n")
    assert '"fox", which the model lacks' in darknet("detector", "map", "out", "other", status=1).stderr


@pytest.mark.parametrize("annotated", [False, True])
def test_a_copy_with_its_data_needs_nothing_of_the_original(data, darknet, tmp_path, annotated):
    for i in range(10 * annotated):
        (data.root / f"p{i}.txt").unlink()
        data.voc(f"p{i}")
    train_briefly(data, darknet)
    before = darknet("detector", "map", "out", *QUICK).stdout
    shutil.copytree(data.root, tmp_path / "far/set")
    shutil.copytree(data.out, tmp_path / "far/renamed", symlinks=True)
    assert "lead to the new place" in darknet("detector", "check", "far/renamed", *QUICK).stderr
    shutil.rmtree(data.root)
    shutil.rmtree(data.out)
    assert darknet("detector", "map", "far/renamed", *QUICK).stdout == before
    (tmp_path / "far/renamed").rename(tmp_path / "alone")
    assert darknet("detector", "map", "alone", *QUICK).stdout == before
