"""The get_*.sh scripts, on small archives made here. Every call names a local source, so none reaches a network."""

import json
import shutil
import subprocess
import tarfile
import zipfile
from io import BytesIO
from pathlib import Path

import pytest
from PIL import Image

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
TINY_VOC_BYTES = 63471560
needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")


@pytest.fixture
def source(tmp_path):
    (tmp_path / "my source").mkdir()
    return tmp_path / "my source"


@pytest.fixture
def target(tmp_path, binary, monkeypatch):
    monkeypatch.setenv("DARKNET", str(binary))
    return tmp_path / "my data"


def get(what, source, target, *names, status=0):
    command = [SCRIPTS / f"get_{what}.sh", *names, "--from", source, "--to", target]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result.stderr


def labels_in(listing):
    """The lines of each listed image's label file, by its stem."""
    images = [Path(line) for line in listing.read_text().splitlines()]
    rows = {image.stem: image.with_suffix(".txt").read_text().splitlines() for image in images}
    return {stem: [tuple(map(float, row.split())) for row in own] for stem, own in rows.items()}


def jpeg(number):
    data = BytesIO()
    Image.new("RGB", (200, 100), (10 * number, 0, 0)).save(data, "JPEG")
    return data.getvalue()


def voc_object(name, difficult, *edges):
    def box(values):
        tags = zip(("xmin", "ymin", "xmax", "ymax"), values, strict=True)
        return "<bndbox>" + "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags) + "</bndbox>"

    part = f"<part><name>head</name>{box((1, 1, 2, 2))}</part>"
    return f"<object>{part}<name>{name}</name><difficult>{difficult}</difficult>{box(edges)}</object>"


def write_voc(source):
    objects = voc_object("person", 0, 51, 1, 150, 50) + voc_object("bicycle", 1, 1, 1, 200, 100)
    annotation = f"<annotation><size><width>200</width><height>100</height></size>{objects}</annotation>"
    for name, year, splits, stem in [
        ("VOCtrainval_06-Nov-2007", 2007, ("trainval", "val", "person_val"), "000005"),
        ("VOCtest_06-Nov-2007", 2007, ("test",), "000001"),
        ("VOCtrainval_11-May-2012", 2012, ("trainval", "train"), "2008_000002"),
    ]:
        files = {f"ImageSets/Main/{split}.txt": f"{stem}\n".encode() for split in splits}
        files |= {f"JPEGImages/{stem}.jpg": jpeg(int(stem[-1])), f"Annotations/{stem}.xml": annotation.encode()}
        with tarfile.open(source / f"{name}.tar", "w") as archive:
            for path, data in files.items():
                member = tarfile.TarInfo(f"VOCdevkit/VOC{year}/{path}")
                member.size = len(data)
                archive.addfile(member, BytesIO(data))


def test_voc_is_converted_and_may_be_converted_again(darknet, source, tmp_path, target):
    write_voc(source)
    get("voc", source, target)
    get("voc", source, target)
    person, bicycle = (14, 0.5, 0.25, 0.5, 0.5), (1, 0.5, 0.5, 1, 1)
    assert labels_in(target / "train.txt") == {"000005": [person], "2008_000002": [person]}
    assert labels_in(target / "valid.txt") == {"000001": [person]}
    assert labels_in(target / "difficult.txt") == {"000001": [bicycle]}

    (tmp_path / "data").mkdir()
    (tmp_path / "data/voc").symlink_to(target)
    shutil.copy(SCRIPTS.parent / "data/voc.names", tmp_path / "data")
    checked = darknet("detector", "check", SCRIPTS.parent / "cfg/voc.data", target / "project/model.cfg")
    assert "data/voc/train.txt: 2 images, 2 boxes" in checked.stderr


def test_coco_is_converted(source, target):
    boxes = [(13, 0, [150, 0, 100, 50]), (1, 1, [0, 0, 50, 50])]  # one that is too wide, and a crowd
    with zipfile.ZipFile(source / "annotations_trainval2017.zip", "w") as annotations:
        for split, ids in (("train2017", (9, 7)), ("val2017", (4, 2))):
            instances = {
                "categories": [{"id": 13, "name": "apple"}, {"id": 1, "name": "person"}],
                "images": [{"id": i, "file_name": f"{i:03}.jpg", "width": 200, "height": 100} for i in ids],
                "annotations": [
                    {"image_id": ids[1], "category_id": c, "iscrowd": crowd, "bbox": box} for c, crowd, box in boxes
                ],
            }
            annotations.writestr(f"annotations/instances_{split}.json", json.dumps(instances))
            with zipfile.ZipFile(source / f"{split}.zip", "w") as images:
                for i in ids:
                    images.writestr(f"{split}/{i:03}.jpg", jpeg(i))
    get("coco", source, target)
    apple = (1, 0.875, 0.25, 0.25, 0.5)
    assert labels_in(target / "train.txt") == {"007": [apple], "009": []}
    assert labels_in(target / "valid.txt") == {"002": [apple], "004": []}
    assert labels_in(target / "project/difficult.txt") == {"002": [(0, 0.125, 0.25, 0.25, 0.5)], "004": []}


def test_a_missing_archive_is_named(source, target):
    assert "has no VOCtrainval_06-Nov-2007.tar" in get("voc", source, target, status=2)


def write_weights(source, size):
    with (source / "yolov2-tiny-voc.weights").open("wb") as file:
        file.truncate(size)


@needs_curl
@pytest.mark.parametrize("size", [TINY_VOC_BYTES, TINY_VOC_BYTES - 4])
def test_a_download_resumes(source, target, size):
    write_weights(source, size)
    target.mkdir()
    (target / "yolov2-tiny-voc.weights.part").write_bytes(b"start")
    get("weights", source.as_uri(), target, "tiny-yolo-voc")
    (result,) = target.iterdir()
    assert (result.name, result.stat().st_size) == ("tiny-yolo-voc.weights", size)
    assert result.read_bytes()[:6] == b"start\0"
    result.unlink()


@needs_curl
def test_a_failed_download_says_how_to_go_on(source, target):
    assert "again to resume" in get("weights", source.as_uri(), target, "yolov4", status=1)
    assert not list(target.glob("*.weights"))


def test_weights_of_the_wrong_size_are_refused(source, target):
    write_weights(source, 1000)
    message = get("weights", source, target, "tiny-yolo-voc", status=1)
    assert f"has 1000 bytes, but cfg/tiny-yolo-voc.cfg needs {TINY_VOC_BYTES}" in message
    assert not list(target.iterdir())


def test_an_unknown_name_lists_the_known_ones(source, target):
    assert "yolov7-tiny" in get("weights", source, target, "yolov5", status=2)
