"""The forms of data.yaml that `detector init` reads, and what it says of a damaged one."""

import pytest
from data_sets import DataSet

SPLIT = "train: images/train\nval: images/val\n"
NAMES = "names: [cat, dog]\n"


@pytest.fixture
def data(tmp_path, darknet):
    data = DataSet(tmp_path, darknet)
    data.labelled("images/train/a", "images/train/b", "images/val/c")
    return data


FORMS = {
    "images": "train: [images/train/a.ppm, images/train/b.ppm]\nval: images/val/c.ppm\n" + NAMES,
    "lists": "train:\n- one.txt\n- images/train/b.ppm\nvalidation: [images/val/]\ntest:\n" + NAMES,
    "path": "path: ../datasets/set/images\ntrain: train\nval: ./val\n" + NAMES,
    "empty path": "path: ''\ntest: ''\n" + SPLIT + NAMES,
    "numbers in quotes": SPLIT + "nc: 2\nnames: {'1': dog, '0': cat}\n",
    "aliases": "t: &t images/train\nn: &n [&c cat, dog]\ntrain: [*t]\nval: &v images/val\ntest: *v\nnames: *n\n",
    "merge": "base: &b {train: gone, val: images/val, names: [cat, dog]}\ntrain: images/train\n<<: *b\n",
    "merges": "a: &a {val: images/val}\nb: &b {val: gone, train: images/train}\n<<: [*a, *b]\n" + NAMES,
    "a key twice": "train: gone\nnames: [x]\n" + SPLIT + NAMES,
    "other keys": "---\n" + SPLIT + NAMES + "minival: gone\nchannels: 3\ndownload: |\n  import os\nx: {train: 1}\n",
    "JSON": '{"train": "images/train", "val": "images/val", "names": ["cat", "dog"]}',
    "Windows": ("\ufeff" + SPLIT + NAMES + "\x1a").replace("/", "\\").replace("\n", "\r\n"),
    "UTF-16": (SPLIT + NAMES).encode("utf-16"),
    "a comment in another code page": ("# 训练集\n" + SPLIT + NAMES).encode("gbk"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same(data, form):
    data.put("one.txt", "./images/train/a.ppm\n")
    data.put("data.yaml", FORMS[form])
    assert "drawn" not in data.init()
    assert data.split() == (["images/train/a", "images/train/b"], ["images/val/c"])
    assert data.names() == ["cat", "dog"]


@pytest.mark.parametrize(
    ("text", "names"), [("nc: 3", ["0", "1", "2"]), ("names: [no, null, 7.5]", ["no", "null", "7.5"])]
)
def test_classes_without_proper_names_keep_their_places(data, text, names):
    data.put("data.yaml", SPLIT + text)
    data.init()
    assert data.names() == names


def test_the_file_may_lie_elsewhere(data):
    data.put("cfg/pets.yml", "path: ..\n" + SPLIT + NAMES)
    data.init(file="cfg/pets.yml")
    assert (data.out / "valid.txt").read_text() == f"{data.root}/cfg/../images/val/c.ppm\n"


def test_a_missing_validation_folder_is_not_replaced_by_another(data):
    data.put("data.yaml", "train: images/train\nval: val/images\n" + NAMES)
    assert "data.yaml:2: val/images is not there" in data.init(status=1)


LAUGHS = "l0: &l0 [x]\n" + "".join(f"l{i + 1}: &l{i + 1} [{f'*l{i}, ' * 10}]\n" for i in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('path: "C:\\Users\\kim"', ":3: damaged YAML at column 12: a backslash within double quotes"),
        ("names:\n\t0: cat", ":4: damaged YAML at column 1: a tab; indent with blanks"),
        ("names: [cat, dog\nnc: 2", "lacks a comma or its closing bracket; it starts on line 3"),
        ("names: ['cat]\n", "a quote is not closed"),
        ("names:\n    0: cat\n  1: dog", ":5: damaged YAML at column 3: this line is not indented like"),
        ("nc:2\nnames: [a]", "a line lacks the colon and the blank after its key"),
        ("names: [@cat]", "put it in quotes"),
        ("names: *pets", ":3: *pets refers to no finished value"),
        ("names: &a [*a]", ":3: *a refers to no finished value"),
        ("names: [caf\xe9]", ":3: this line is not UTF-8"),
        ("names: cat dog", ":3: write `names` as a list"),
        (LAUGHS, "the aliases stand for more than the limit of 1000000 values"),
        ("x: [" + "&a 1, " * 1001 + "]", "more than the limit of 1000 anchors"),
        ("x: " + "[" * 100, "nested deeper than the limit of 64 levels"),
    ],
    ids=lambda text: text[:20],
)
def test_a_damaged_file_is_explained(data, text, message):
    data.put("data.yaml", (SPLIT + text).encode("latin-1"))
    assert message in data.init(status=1)


@pytest.mark.parametrize(("shape", "points"), [("[2, 2]", ".4 .4 .6 .6"), ("[2, 3]", ".4 .4 2 0 0 0")])
def test_of_labels_with_key_points_the_boxes_are_used(data, shape, points):
    data.put("data.yaml", f"{SPLIT}{NAMES}kpt_shape: {shape}\n")
    data.put("labels/train/a.txt", f"1 .5 .5 .3 .4\t{points}\n0 .5 .5 .4 .4\n")
    data.init()
    assert data.split() == (["images/train/a", "images/train/b"], ["images/val/c"])
    assert (data.out / "data/a.txt").read_text() == "1 .5 .5 .3 .4\n0 .5 .5 .4 .4\n"


def test_a_line_that_does_not_fit_kpt_shape_is_not_cut(data):
    data.put("data.yaml", f"{SPLIT}{NAMES}kpt_shape: [2, 2]\n")
    data.put("labels/train/a.txt", "1 .5 .5 .3 .4 .9\n")
    assert f'{data.root}/labels/train/a.txt: "1 .5 .5 .3 .4 .9"' in data.init(status=1)


def test_merged_data_sets_must_number_their_classes_alike(data):
    data.labelled("more/images/d")
    data.put("data.yaml", "train: [images/train, more/images]\nval: images/val\n" + NAMES)
    data.put("more/data.yaml", "train: images\nnames: [dog, cat]\n")
    assert f'"dog" is class 0 in {data.root}/more/data.yaml' in data.init(status=1)
    data.put("more/data.yaml", "train: images\nnames: [cat]\n")
    data.init()
