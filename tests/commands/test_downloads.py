"""The get_*.sh scripts, on small archives made here. Every call names a local source, so none reaches a network."""

import json
import shutil
import subprocess
import tarfile
import zipfile
from io import BytesIO
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
TINY_VOC_BYTES = 63471560
needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")


@pytest.fixture
def source(tmp_path):
    (tmp_path / "my source").mkdir()
    return tmp_path / "my source"


@pytest.fixture
def target(tmp_path):
    return tmp_path / "my data"


def get(what, source, target, *names, status=0):
    command = [SCRIPTS / f"get_{what}.sh", *names, "--from", source, "--to", target]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result.stderr


def listed(path):
    pictures = [Path(line) for line in path.read_text().splitlines()]
    assert all(picture.is_file() for picture in pictures)
    return [picture.stem for picture in pictures]


def voc_object(name, difficult, *edges):
    def box(values):
        tags = zip(("xmin", "ymin", "xmax", "ymax"), values, strict=True)
        return "<bndbox>" + "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags) + "</bndbox>"

    part = f"<part><name>head</name>{box((1, 1, 2, 2))}</part>"
    return f"<object>{part}<name>{name}</name><difficult>{difficult}</difficult>{box(edges)}</object>"


def write_voc(source):
    objects = voc_object("person", 0, 51, 1, 150, 50) + voc_object("bicycle", 1, 1, 1, 200, 100)
    for name, year, split, stem in [
        ("VOCtrainval_06-Nov-2007", 2007, "trainval", "000005"),
        ("VOCtest_06-Nov-2007", 2007, "test", "000001"),
        ("VOCtrainval_11-May-2012", 2012, "trainval", "2008_000002"),
    ]:
        with tarfile.open(source / f"{name}.tar", "w") as archive:
            for path, text in {
                f"ImageSets/Main/{split}.txt": f"{stem}\n",
                f"JPEGImages/{stem}.jpg": "",
                f"Annotations/{stem}.xml": f"<a><size><width>200</width><height>100</height></size>{objects}</a>",
            }.items():
                member = tarfile.TarInfo(f"VOCdevkit/VOC{year}/{path}")
                member.size = len(text)
                archive.addfile(member, BytesIO(text.encode()))


def test_voc_is_converted_and_may_be_converted_again(source, target):
    write_voc(source)
    get("voc", source, target)
    get("voc", source, target)
    assert listed(target / "train.txt") == ["000005", "2008_000002"]
    assert listed(target / "valid.txt") == listed(target / "difficult.txt") == ["000001"]
    for labels in ("VOC2007/labels/000001.txt", "VOC2007/labels/000005.txt", "VOC2012/labels/2008_000002.txt"):
        assert (target / "VOCdevkit" / labels).read_text() == "14 0.500000 0.250000 0.500000 0.500000\n"
    assert (target / "difficult/000001.txt").read_text() == "1 0.500000 0.500000 1.000000 1.000000\n"


def test_coco_is_converted(source, target):
    boxes = [(13, 0, [150, 0, 100, 50]), (1, 1, [0, 0, 50, 50]), (1, 0, [10, 10, 0, 5])]  # too wide, a crowd, empty
    instances = {
        "categories": [{"id": 13}, {"id": 1}],
        "images": [{"id": i, "file_name": f"{i:03}.jpg", "width": 200, "height": 100} for i in (9, 7)],
        "annotations": [{"image_id": 7, "category_id": c, "iscrowd": crowd, "bbox": box} for c, crowd, box in boxes],
    }
    with zipfile.ZipFile(source / "annotations_trainval2017.zip", "w") as annotations:
        for split in ("train2017", "val2017"):
            annotations.writestr(f"annotations/instances_{split}.json", json.dumps(instances))
            with zipfile.ZipFile(source / f"{split}.zip", "w") as pictures:
                for image in instances["images"]:
                    pictures.writestr(f"{split}/{image['file_name']}", "")
    get("coco", source, target)
    assert listed(target / "train.txt") == listed(target / "valid.txt") == ["007", "009"]
    assert (target / "labels/val2017/007.txt").read_text() == "1 0.875000 0.250000 0.250000 0.500000\n"
    assert (target / "labels/train2017/009.txt").read_text() == ""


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
