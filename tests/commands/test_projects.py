"""A project folder as one operand."""

import os
import shutil
from pathlib import Path

import pytest
from common.cfg_file import read_cfg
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
    assert "of the project" in darknet("detect", "out", "set/p0.ppm", "-out", "out/valid.txt", status=1).stderr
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
    assert "8 images are left out" in same.stderr and "on 2 images" in same.stderr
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


@pytest.fixture
def train(darknet):
    def run(*flags, status=0):
        line = ("train", "set", "out", "-model", "small.cfg", "-epochs", 1, "-batch", 4, "-seed", 1)
        return darknet(*line, *flags, *QUICK, status=status).stderr

    return run


def net_of(data):
    return read_cfg(data.out / "model.cfg")[0]


def test_flags_change_the_cfg_and_the_same_line_resumes(data, darknet, train):
    assert "which was" not in train("-size", 64, "-set", "flip=0", "-set", "hue=0.3")
    wanted = {"max_batches": "2", "batch": "4", "burn_in": "0", "width": "64", "flip": "0", "hue": "0.3"}
    assert net_of(data).items() >= wanted.items()
    cfg, last = (data.out / "model.cfg").read_text(), (data.out / "backup/model_last.weights").read_bytes()
    assert "changed" not in train()
    assert (data.out / "backup/model_last.weights").read_bytes() == last
    assert "left as it is" in train("-set", "flop=1", status=1)
    assert "name a new folder" in darknet("train", "set", "out", "-model", "yolo11n", status=1).stderr
    assert "contradicts" in train("-set", "batch=2", status=2)
    assert (data.out / "model.cfg").read_text() == cfg
    assert "Resuming after iteration 2" in darknet("train", "set", "out", "-epochs", 2, *QUICK).stderr
    cfg = (data.out / "model.cfg").read_text()
    assert "has been trained for 4 iterations" in train(status=1)
    (data.root / "p0.txt").write_text("0 .5\n")
    assert "as it was before the flags" in train("-clear", "-size", 96, status=1)
    data.labelled("p0")
    assert (data.out / "model.cfg").read_text() == cfg
    assert "batch=2, which was 4" in darknet("train", "set", "out", "-batch", 2, *QUICK).stderr
    assert net_of(data)["max_batches"] == "8"


def test_a_short_trial_does_not_take_the_warm_up_from_a_longer_run(data, darknet, train):
    def warm_up_for(iterations, *flags):
        length = ("-set", f"max_batches={iterations}", "-time_limit_sec", 1)
        darknet("train", "set", "out", "-clear", *length, *flags, *QUICK)
        return int(net_of(data)["burn_in"])

    train()
    assert [warm_up_for(iterations) for iterations in (500, 5000)] == [50, 200]
    assert warm_up_for(100, "-set", "burn_in=10") == 10
    assert warm_up_for(5000) == 10


@pytest.mark.parametrize("annotated", [False, True])
def test_new_images_and_classes_are_picked_up(data, darknet, train, annotated):
    def annotate(stems, label):
        for stem in stems if annotated else ():
            (data.root / f"{stem}.txt").unlink()
            data.voc(stem, label)

    annotate([f"p{i}" for i in range(10)], "cat")
    train("-set", "hue=0.3")
    old_train, old_valid = map(set, data.split())
    added = [f"q{i}" for i in range(10)]
    data.labelled(*added)
    annotate(added, "cat")
    assert "8 new for training, 2 new for validation, 0 gone" in train()
    assert old_train < set(data.listed("train")) and old_valid < set(data.listed("valid"))
    assert (data.out / "backup/model-old-1/model_last.weights").exists()
    data.put("classes.txt", "cat\ndog\nfox\n")
    said = train()
    assert "new: fox" in said and "2 of the 3 classes" in said and "Starting from" in said
    assert data.names() == ["cat", "dog", "fox"] and net_of(data)["hue"] == "0.3"
    assert "changed" not in train()
    assert "fox" in darknet("detector", "map", "out", *QUICK).stdout


def test_a_data_set_may_move_alone_but_not_be_another(data, darknet, train, tmp_path):
    train()
    split = data.split()
    data.root = data.root.rename(tmp_path / "moved")
    assert "changed" not in darknet("train", "moved", "out", *QUICK).stderr
    assert data.split() == split
    data.root = tmp_path / "other"
    data.labelled("x", "y")
    assert "none of the images" in darknet("train", "other", "out", status=1).stderr


def test_a_data_set_in_the_place_of_the_links_is_not_deleted(data, darknet, train):
    annotate(data)
    train()
    shutil.rmtree(data.out / "data")
    inside = data.root.rename(data.out / "data")
    assert "would be lost" in darknet("train", "out/data", "out", *QUICK, status=1).stderr
    assert (inside / "p0.ppm").is_file() and (inside / "p0.xml").is_file()


@pytest.mark.parametrize("annotated", [False, True])
def test_namesakes_keep_their_side_in_a_data_set_that_moves_and_grows(data, darknet, train, tmp_path, annotated):
    def add(folders):
        for stem in (f"{folder}/n{i}" for folder in folders for i in range(7)):
            (data.images if annotated else data.labelled)(stem)
            if annotated:
                data.voc(stem)

    shutil.rmtree(data.root)
    add("bc")
    train()
    old_train, old_valid = map(set, data.split())
    data.root = data.root.rename(tmp_path / "moved")
    add("a")
    darknet("train", "moved", "out", *QUICK)
    assert old_train < set(data.listed("train")) and old_valid < set(data.listed("valid"))


def test_a_copy_with_names_from_elsewhere_spares_the_original(data, darknet, train, tmp_path):
    train()
    file = data.out / "model.data"
    file.write_text(file.read_text().replace(f"{data.out}/model.names", f"{data.root}/classes.txt"))
    shutil.copytree(data.out, tmp_path / "copy")
    before = sorted((data.out / "backup").rglob("*"))
    darknet("detector", "train", "copy", "-clear", *QUICK)
    assert sorted((data.out / "backup").rglob("*")) == before
    assert (tmp_path / "copy/backup/model-old-1").is_dir()


def test_changes_that_spoil_a_run_stop_it(data, darknet, train):
    shutil.rmtree(data.root)
    data.labelled(*(f"train/t{i}" for i in range(6)), "val/v")
    train()
    file = data.out / "model.data"
    (data.out / "mine.txt").write_text(f"{data.root}/train/t1.ppm\n")
    file.write_text(file.read_text().replace("train.txt", "mine.txt"))
    data.labelled("train/new")
    assert "but model.data trains on" in darknet("train", data.root, "out", *QUICK, status=1).stderr
    for path in list(data.root.glob("train/t0.*")):
        path.rename(data.root / "val" / path.name)
    said = darknet("train", data.root, "out", *QUICK, status=1).stderr
    assert "1 validation images were training images" in said


def annotate(data):
    for i in range(10):
        (data.root / f"p{i}.txt").unlink()
        data.voc(f"p{i}")


def lines(data, name):
    return (data.out / f"{name}.txt").read_text().splitlines()


def rename(data, old, new):
    for path in list(data.root.glob(f"{old}.*")):
        path.rename(data.root / f"{new}{path.suffix}")


EDIT = "0 .25 .25 .5 .5\n"


def test_edited_labels_stay_and_follow_their_image(data, darknet, train):
    annotate(data)
    train()
    folder = data.out / "data"
    for name in ("p0.txt", "p1.txt", "p2.txt", "classes.txt"):
        (folder / name).write_text(EDIT)
    rename(data, "p1", "renamed")
    data.put("p2.xml", (data.root / "p2.xml").read_text().replace("9", "12"))
    said = train("-clear")
    assert "label files (2)" in said and "p2.txt.bak" in said
    assert "originals have changed" not in train("-clear")
    assert {path.name for path in folder.glob("*.txt*") if path.read_text() == EDIT} == {
        *("p0.txt", "renamed.txt", "p2.txt.bak", "classes.txt")
    }
    data.put("classes.txt", "dog\ncat\n")
    assert "p0.txt.bak" in train()
    assert (folder / "p0.txt.bak").read_text() == EDIT and (folder / "p0.txt").read_text().startswith("1 ")


@pytest.mark.parametrize("layout", ["drawn", "stated", "annotated"])
def test_edited_lists_stay_while_the_project_grows_and_moves(data, darknet, train, tmp_path, layout):
    if layout == "stated":
        shutil.rmtree(data.root)
        data.labelled(*(f"train/p{i}" for i in range(8)), "val/p8", "val/p9")
    if layout == "annotated":
        annotate(data)
    data.init()
    data.labelled("../mine/own")
    deleted, moved, repeated, *others = lines(data, "train")
    trained = [repeated, repeated, *others, str(tmp_path / "mine/own.ppm")]
    validated = [*lines(data, "valid"), moved]
    (data.out / "train.txt").write_text("\r\n".join(trained))
    (data.out / "valid.txt").write_text("\n".join(validated))
    assert "changed" not in darknet("train", "set", "out", "-epochs", 1, *QUICK).stderr
    assert (sorted(lines(data, "train")), sorted(lines(data, "valid"))) == (sorted(trained), sorted(validated))
    data.out = data.out.rename(tmp_path / "moved")
    if layout == "annotated":
        data.images("new")
        data.voc("new")
    else:
        data.labelled("train/new" if layout == "stated" else "new")
    assert "1 new for training, 0 new for validation, 0 gone, 0 on" in darknet("train", "set", "moved", *QUICK).stderr
    for name, paths in ("train", [*trained, "new.ppm"]), ("valid", validated):
        assert sorted(Path(line).name for line in lines(data, name)) == sorted(Path(path).name for path in paths)


def test_deleted_lists_are_written_anew(data, train):
    train()
    split = data.split()
    for name in ("train.txt", "valid.txt"):
        (data.out / name).unlink()
    assert "changed" not in train() and data.split() == split


def test_a_folder_without_a_manifest_keeps_its_edits(data, darknet):
    annotate(data)
    data.init()
    (data.out / "manifest.txt").unlink()
    data.labelled("../mine/own")
    own, old_list = str(data.out.parent / "mine/own.ppm"), data.out / "train.txt"
    old_list.write_text(old_list.read_text() + own + "\n")
    edited = data.out / "data/p0.txt"
    edited.write_text(EDIT)
    os.utime(edited, (edited.stat().st_mtime + 60,) * 2)
    for _ in range(2):
        assert "changed" not in darknet("train", "set", "out", "-epochs", 1, *QUICK).stderr
        assert edited.read_text() == EDIT and own in lines(data, "train")


def test_a_copy_that_has_followed_the_links_trains(data, darknet, train, tmp_path):
    annotate(data)
    train()
    shutil.copytree(data.out, tmp_path / "copy")
    assert "changed" not in darknet("train", "set", "copy", *QUICK).stderr
    assert len([*(tmp_path / "copy/data").iterdir()]) == 20


def test_images_keep_their_side_under_any_name_and_after_an_absence(data, darknet, train, tmp_path):
    def sides():
        return [{Path(line).read_bytes() for line in lines(data, name)} for name in ("train", "valid")]

    train()
    before = sides()
    for i in reversed(range(10)):
        rename(data, f"p{i}", f"p{i + 1}")
    assert "images have changed" not in train("-clear") and sides() == before
    away = tmp_path / "away"
    away.mkdir()
    for stem in [*data.listed("train")[:6], data.listed("valid")[0]]:
        rename(data, stem, f"../away/back-{stem}")
    assert "7 gone" in train()
    away.rename(data.root / "back")
    assert "6 new for training, 1 new for validation" in train() and sides() == before


def test_a_renamed_image_cannot_cross_a_stated_split(data, train):
    shutil.rmtree(data.root)
    data.labelled(*(f"train/t{i}" for i in range(6)), "val/v")
    train()
    rename(data, "train/t0", "val/other")
    assert "1 validation images were training images" in train(status=1)


def test_the_first_manifest_opens(data, darknet):
    data.init()
    stored = (Path(__file__).resolve().parents[1] / "manifest/v1.txt").read_text()
    (data.out / "manifest.txt").write_text(stored.replace("/data/set", str(data.root)))
    valid = data.listed("valid")
    rename(data, valid[0], "renamed")
    assert "changed" not in darknet("train", "set", "out", "-epochs", 1, *QUICK).stderr
    assert data.listed("valid") == [*valid[1:], "renamed"]
    (data.out / "manifest.txt").write_text("darknet-manifest\t2\n")
    assert "of a later release" in darknet("train", "set", "out", status=1).stderr


def test_growth_keeps_the_weights_that_runs_began_from(data, darknet, train):
    train()
    darknet("train", "set", "tuned", "-model", "out", "-epochs", 1, *QUICK)
    start = data.out.parent / "tuned/start.weights"
    first = start.read_bytes()
    for number in (2, 3):
        data.labelled(f"q{number}")
        assert f"/tuned/start-{number}.weights" in darknet("train", "set", "tuned", *QUICK).stderr
    data.labelled("q4")
    assert "/tuned/start-3.weights" in darknet("train", "set", "tuned", "-clear", *QUICK).stderr
    assert start.read_bytes() == first


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.glob("model_*")}


@pytest.mark.parametrize("outside", ["entry", "link"])
def test_copies_do_not_share_a_backup_outside_them(data, darknet, train, tmp_path, outside):
    train()
    disk = (data.out / "backup").rename(tmp_path / "disk")
    if outside == "link":
        (data.out / "backup").symlink_to(disk)
    else:
        file = data.out / "model.data"
        file.write_text(file.read_text().replace(f"{data.out}/backup", f"{disk}  # has room"))
    before = files_of(disk)
    assert "best score" in darknet("compare", "out").stdout
    for name in ("first", "second"):
        shutil.copytree(data.out, tmp_path / name, symlinks=True)
    assert "Resuming after iteration 2" in darknet("train", "set", "first", "-epochs", 2, *QUICK).stderr
    data.out.rename(tmp_path / "moved")
    assert "Another copy" not in darknet("detector", "check", "moved", *QUICK).stderr
    assert "Resuming after iteration 2" in darknet("train", "set", "second", "-epochs", 2, *QUICK).stderr
    assert files_of(disk) == before
    darknet("train", "set", "moved", "-epochs", 2, *QUICK)
    assert files_of(disk) != before


def test_the_data_file_of_a_copy_leads_to_the_copy(data, darknet, train, tmp_path):
    train()
    copy = shutil.copytree(data.out, tmp_path / "copy")
    before = files_of(data.out / "backup")
    (copy / "model.names").write_text("lion\nwolf\n")
    files = ("copy/model.data", "copy/model.cfg")
    found = darknet("detector", "test", *files, "copy/backup/model_last.weights", "set/p0.ppm", "-thresh", 0, *QUICK)
    assert "lion" in found.stdout and str(copy) not in (copy / "model.data").read_text()
    darknet("detector", "train", *files, *QUICK)
    assert files_of(data.out / "backup") == before and (copy / "backup/model-old-1").is_dir()


@pytest.mark.parametrize("described", [False, True])
def test_any_split_of_a_data_set_is_measured(data, darknet, train, described):
    train()
    assert "has no such split" in darknet("detector", "map", "out", "set", "-split", "test", status=1).stderr
    assert "no list of test images" in darknet("detector", "map", "out", "-split", "test", status=2).stderr
    shutil.rmtree(data.root)
    counts = {"train": 4, "valid": 2, "test": 3}
    data.labelled(*(f"images/{split}/{split[:2]}{i}" for split, count in counts.items() for i in range(count)))
    if described:
        data.put("data.yaml", "train: images/train\nval: images/valid\ntest: images/test\nnames: [cat, dog]\n")
    for split, count in counts.items():
        assert f"on {count} images" in darknet("detector", "map", "out", "set", "-split", split, *QUICK).stderr
