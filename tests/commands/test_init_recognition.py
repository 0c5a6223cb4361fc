"""`detector init` overlooks no labels and no class names, and is not misled by other files."""

import pytest
from data_sets import LABEL, DataSet
from PIL import Image


@pytest.fixture
def data(tmp_path, darknet):
    return DataSet(tmp_path, darknet)


def test_images_with_only_xml_are_not_background(data):
    stems = [f"x{i}" for i in range(10)]
    data.images(*stems)
    for stem in stems:
        data.voc(stem)
    data.labelled(*stems[:3])
    data.put("classes.txt", "cat\n")
    stderr = data.init(status=1)
    assert "invalid entries (7)" in stderr and "x3.xml has boxes for it" in stderr
    data.init("-skip_bad")
    assert sorted(sum(data.split(), [])) == stems[:3]


@pytest.fixture
def with_sky(data):
    """A data set in which the image `sky` has no label file."""
    data.labelled("images/train/a", "images/val/b")
    data.images("images/train/sky")
    data.put("data.yaml", "train: images/train\nval: images/val\nnames: [cat]\n")
    return data


@pytest.mark.parametrize("file", ["", "data.yaml"], ids=["folder", "file"])
@pytest.mark.parametrize(
    "name",
    ["labels/train/sKy.TXT", "labels/train/sky.ppm.txt", "labels/val/sky.txt", "new/2/sky.txt", "labels/train/7.txt"],
)
def test_a_label_file_under_another_name_or_in_another_place_stops(with_sky, file, name):
    with_sky.put(name, LABEL)
    stderr = with_sky.init(file=file, status=1)
    assert f"sky.ppm has no label file, but {with_sky.root / name}" in stderr


@pytest.mark.parametrize("empty_file", [False, True])
def test_boxes_in_a_json_for_the_whole_set_stop(with_sky, empty_file):
    with_sky.coco("export/all.json", ["a", "b", "sky"])
    if empty_file:
        with_sky.put("labels/train/sky.txt", "")
    assert "export/all.json has boxes for it" in with_sky.init(status=1)


@pytest.mark.parametrize(
    "write",
    [
        lambda data: data.voc("Annotations/sky", label=None),
        lambda data: data.coco("all.json", ["sky"], label="dog"),
        lambda data: data.put("images/train/sky.json", '{"title": "sky.ppm", "views": 3}'),
        lambda data: data.put("runs/detect/predict/labels/sky.txt", LABEL),
        lambda data: data.put("boxes.csv", "file,width,height,xmin,ymin,xmax,ymax\nsky.ppm,16,16,,,,\n"),
        lambda data: data.put("gps.csv", "file,lat,lon,height,angle\nsky.ppm,1,2,3,4\n"),
    ],
    ids=["no objects", "another class", "metadata", "predictions", "empty cells", "a table of metadata"],
)
def test_true_background_stays(with_sky, write):
    write(with_sky)
    with_sky.init()
    assert with_sky.listed("train") == ["images/train/a", "images/train/sky"]


def test_a_folder_in_which_nothing_is_labelled_is_background_only_by_its_name(data):
    data.labelled(*(f"done/{letter}" for letter in "abcd"))
    data.images("to do/e", "masks/a", "backgrounds/f")
    assert "in which nothing is labelled (2); left out" in data.init()
    assert sorted(sum(data.split(), [])) == ["backgrounds/f", "done/a", "done/b", "done/c", "done/d"]


def test_label_files_that_no_image_finds_are_pointed_out(data):
    data.images("pictures/a", "pictures/b")
    data.put("boxes/a.txt", LABEL)
    assert "no image finds its label file, though there are some, such as" in data.init(status=1)


UNRELATED = {
    "package.json": '{"name": "viewer", // not even JSON\n}',
    "notes.json": '{"categories": [{"id": 0, "name": "x"}]}',
    "pom.xml": "<project><broken></project>",
    "docker-compose.yml": "services:\n\t- {{ damaged }}",
    "args.yaml": "train: true\nval: true\n",
    "metadata.yaml": "stride: 32\nnames: [person]\n",
    "hyp.yaml": "train:\n  epochs: 3\n",
    "iris.data": "5.1,3.5,1.4,0.2,setosa\n",
    "iris.names": "1. Title: Iris\n\n2. Sources\n",
    "model.onnx.data": bytes(range(256)),
    "train.txt": "Remember to train for longer\n",
    "test.txt": "",
    "__MACOSX/x/data.yaml": "train: gone\nnames: [x]\n",
    "__MACOSX/x/a.ppm": "resource fork",
    "x/._a.ppm": "resource fork",
    ".ipynb_checkpoints/classes.txt": "dog\n",
}


@pytest.mark.parametrize("layout", ["txt", "yaml", "voc", "coco"])
def test_unrelated_files_change_nothing(data, layout):
    stems = ["x/train/a", "x/train/b", "x/val/c"]
    (data.labelled if layout in ("txt", "yaml") else data.images)(*stems)
    if layout == "txt":
        data.put("x/classes.txt", "cat\ndog\n")
    if layout == "yaml":
        data.put("x/pets.yaml", "train: train\nval: val\nnames: [cat, dog]\n")
    for stem, label in zip(stems, ["cat", "dog", "cat"], strict=True) if layout == "voc" else ():
        data.voc(stem, label)
    if layout == "coco":
        data.coco("x/boxes.json", stems)
    for name, content in UNRELATED.items():
        data.put(name, content)
    data.init()
    assert (data.split(), data.names()) == ((stems[:2], stems[2:]), ["cat", "dog"])


def test_a_deeper_file_of_names_must_agree_if_labels_lie_below_it(data):
    data.labelled("train/a", "val/b")
    data.put("classes.txt", "cat\n")
    data.put("tools/coco.names", "person\n")
    data.put("val/classes.txt", "dog\ncat\n")
    assert f'but "dog" in {data.root}/val/classes.txt' in data.init(status=1)
    data.put("val/classes.txt", "cat\ndog\n")
    data.init()
    assert data.names() == ["cat", "dog"]


@pytest.mark.parametrize("file", ["", "data.yaml"], ids=["folder", "file"])
def test_a_description_may_rename_the_classes_but_not_reorder_them(data, file):
    data.labelled("images/train/a", "images/val/b")
    data.put("labels/train/classes.txt", "dog\ncat\n")
    data.put("data.yaml", "train: images/train\nval: images/val\nnames: [cat, dog]\n")
    assert '"dog" is class 0 in' in data.init(file=file, status=1)
    data.put("data.yaml", "train: images/train\nval: images/val\nnames: [Hund, Katze]\n")
    data.init(file=file)
    assert data.names() == ["Hund", "Katze"]


def test_too_few_names_are_blamed_on_their_file(data):
    data.labelled(*"abcde")
    data.put("a.txt", "1 .5 .5 .2 .3\n")
    data.put("classes.txt", "cat\n")
    stderr = data.init(status=1)
    assert "classes.txt" in stderr.partition("error: ")[2] and "model.cfg" not in stderr


def test_tiff_images_are_found(data):
    data.labelled("train/a", "val/b")
    for stem, suffix in (("train/a", ".tif"), ("val/b", ".TIFF")):
        image = data.root / f"{stem}.ppm"
        Image.open(image).save(image.with_suffix(suffix))
        image.unlink()
    data.init()
    assert data.split() == (["train/a"], ["val/b"])


@pytest.mark.parametrize(
    "table",
    [
        "filename,class,xmin,ymin,xmax,ymax\nsky.ppm,cat,1,1,9,9\n",
        'bbox;image\n"[1.0, 1.0, 8.0, 8.0]";train\\sky.ppm\n',
    ],
    ids=["corners", "bbox"],
)
def test_boxes_in_a_table_stop_unless_the_label_file_is_empty(with_sky, table):
    with_sky.put("_annotations.csv", table)
    assert "_annotations.csv has boxes for it" in with_sky.init(status=1)
    with_sky.put("labels/train/sky.txt", "")
    with_sky.init()
