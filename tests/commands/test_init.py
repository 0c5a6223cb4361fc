"""`detector init`: the layouts that it reads, the faults that it names, and the files that it writes."""

import json
import os
import random
import re
import shutil
from pathlib import Path
from xml.sax.saxutils import escape

import pytest
from common.cfg_file import read_cfg
from PIL import Image
from training import BODY, NET, head, section

ROOT = Path(__file__).resolve().parents[2]
NAMES = ['=a "b" <c> & d', "ant", "蜂"]  # sorted, as VOC's have no other order
SIZE = (96, 48)
MODEL = section("net", **NET) + BODY + head(mask="1") + section("route", layers=0) + head(mask="1")


def make_photos():
    """Each is (split, stem, boxes), and a box (class, left, top, width, height) in pixels. One photo has none."""
    rng = random.Random(1)

    def box(number):
        return (number % 3, rng.randint(0, 60), rng.randint(0, 20), rng.randint(4, 36), rng.randint(4, 28))

    stems = ['=q "é" <蜂>', *(f"photo.{i}" for i in range(9))]
    return [
        ("val" if i % 3 == 0 else "train", stem, [box(i + k) for k in range((i + 1) % 4)])
        for i, stem in enumerate(stems)
    ]


PHOTOS = make_photos()


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def put_image(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.frombytes("RGB", SIZE, random.Random(path.name).randbytes(SIZE[0] * SIZE[1] * 3)).save(path)


def fractions(box):
    class_id, x, y, w, h = box
    return [class_id, (x + w / 2) / SIZE[0], (y + h / 2) / SIZE[1], w / SIZE[0], h / SIZE[1]]


def put_labels(path, boxes):
    put(path, "".join(" ".join(map(str, fractions(box))) + "\n" for box in boxes))


def write_darknet(folder, splits=True):
    put(folder / "obj.names", "".join(f"{name}\n" for name in NAMES))
    for split, stem, boxes in PHOTOS:
        put_image(folder / (split if splits else "") / f"{stem}.png")
        put_labels(folder / (split if splits else "") / f"{stem}.txt", boxes)


def write_ultralytics(folder):
    names = "".join(f"  {i}: '{name}'\n" for i, name in enumerate(NAMES))
    put(folder / "data.yaml", f"path: C:\\Users\\kim\\set\ntrain: images/train\nval: images/val\nnames:\n{names}")
    for split, stem, boxes in PHOTOS:
        put_image(folder / f"images/{split}/{stem}.png")
        put_labels(folder / f"labels/{split}/{stem}.txt", boxes)


def write_roboflow(folder):
    names = json.dumps(NAMES, ensure_ascii=False)
    put(
        folder / "data.yaml", f"train: ../train/images\nval: ../val/images\ntest: ../test/images\nnc: 3\nnames: {names}"
    )
    for split, stem, boxes in PHOTOS:
        put_image(folder / f"{split}/images/{stem}.png")
        put_labels(folder / f"{split}/labels/{stem}.txt", boxes)


def write_voc(folder):
    for _, stem, boxes in PHOTOS:
        put_image(folder / f"JPEGImages/{stem}.png")
        objects = "".join(
            f"<object><name>{escape(NAMES[c])}</name><difficult>0</difficult>\n<bndbox><xmin>{x + 1}</xmin>"
            f"<ymin>{y + 1}</ymin><xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>\n"
            for c, x, y, w, h in boxes
        )
        size = "<size><width>{}</width><height>{}</height></size>".format(*SIZE)
        put(folder / f"Annotations/{stem}.xml", f"<annotation>\n{size}\n{objects}</annotation>\n")
    for name in ("train", "val"):
        put(folder / f"ImageSets/Main/{name}.txt", "".join(f"{stem}\n" for split, stem, _ in PHOTOS if split == name))


def write_coco(folder):
    for name in ("train", "val"):
        images, annotations = [], []
        for number, (split, stem, boxes) in enumerate(PHOTOS):
            if split == name:
                put_image(folder / f"{name}2017/{stem}.png")
                images.append({"id": number, "file_name": f"{stem}.png", "width": SIZE[0], "height": SIZE[1]})
                annotations += [
                    {"image_id": number, "category_id": 4 * c + 3, "bbox": b, "iscrowd": 0} for c, *b in boxes
                ]
        lists = {
            "images": images,
            "annotations": annotations,
            "categories": [{"id": 4 * i + 3, "name": name} for i, name in enumerate(NAMES)][::-1],
        }
        rows = (f'"{key}": [\n' + ",\n".join(map(json.dumps, items)) + "]" for key, items in lists.items())
        put(folder / f"annotations/instances_{name}2017.json", "{" + ",\n".join(rows) + "}\n")


WRITERS = {
    "darknet": write_darknet,
    "ultralytics": write_ultralytics,
    "roboflow": write_roboflow,
    "voc": write_voc,
    "coco": write_coco,
}


@pytest.fixture
def write(tmp_path):
    """Writes the photos into the folder `set`, in one of the layouts."""

    def run(layout):
        WRITERS[layout](tmp_path / "set")
        return tmp_path / "set"

    return run


@pytest.fixture
def init(tmp_path, darknet):
    (tmp_path / "small.cfg").write_text(MODEL)

    def run(*flags, dataset="set", out="out", model="small.cfg", **options):
        return darknet("detector", "init", dataset, out, "-model", model, *flags, **options)

    return run


def replace(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def listed(out, name):
    return [Path(line) for line in (out / f"{name}.txt").read_text().splitlines()]


def boxes_of(image):
    labels = Path(str(image).replace("/images/", "/labels/")).with_suffix(".txt")
    return [float(number) for number in labels.read_text().split()]


@pytest.mark.parametrize("layout", WRITERS)
def test_every_layout_gives_the_same_boxes_split_and_cfg(write, init, tmp_path, layout):
    before = contents(write(layout))
    init()
    assert contents(tmp_path / "set") == before
    out = tmp_path / "out"
    assert (out / "model.names").read_text().splitlines() == NAMES
    for split, name in (("train", "train"), ("val", "valid")):
        assert {image.stem: boxes_of(image) for image in listed(out, name)} == {
            stem: pytest.approx([number for box in boxes for number in fractions(box)], abs=1e-7)
            for own, stem, boxes in PHOTOS
            if own == split
        }
    write_darknet(tmp_path / "plain")
    init(dataset="plain", out="plain_out")
    assert (out / "model.cfg").read_text() == (tmp_path / "plain_out/model.cfg").read_text()


XML, JSON = "Annotations/photo.0.xml", "annotations/instances_train2017.json"


@pytest.mark.parametrize(
    ("layout", "file", "old", "new", "message"),
    [
        ("ultralytics", "data.yaml", "val: images/val", "val: images: val", ":3: damaged YAML at column 12"),
        ("ultralytics", "data.yaml", "1: 'ant'", "5: 'ant'", ":7: class 2 stands where 1 is due"),
        ("ultralytics", "data.yaml", "images/val", "images/gone", ":3: C:"),
        ("roboflow", "data.yaml", "nc: 3", "nc: 4", ":4: nc is 4, but `names` has 3"),
        ("roboflow", "data.yaml", "nc: 3", "kpt_shape: 17", ":4: write `kpt_shape` as"),
        ("voc", "ImageSets/Main/train.txt", "photo.1", "gone", ":2: there is no XML file"),
        (
            "coco",
            JSON,
            '"bbox": [',
            '"bbox": [0.2, 0.2, 0.5, 1], "was": [',
            ":9: a box of 0.5 x 1 at (0.2, 0.2) is in fr",
        ),
        ("voc", XML, "</bndbox>", "</bndbox><bndbox/>", ":4: each <bndbox> needs an <object> of its own"),
        ("voc", XML, "<size>", "<all><object><bndbox/></object></all><size>", ":2: each <bndbox> needs"),
        ("voc", XML, "</bndbox>", "</box>", ":4: damaged XML at column"),
        ("voc", XML, "</annotation>\n", "", ":7: damaged XML"),
        ("voc", XML, "<xmin>", "<xmin>x", ":4: <xmin> holds"),
        ("coco", JSON, '"id": 2,', '"id": 2', ":3: damaged JSON at column"),
        ("coco", JSON, "]}\n", "", ":21: damaged JSON"),
        ("coco", JSON, '"id": 2,', '"id": 1,', ":3: a second image with the id 1"),
        ("coco", JSON, '"bbox": [', '"bbox": [1, ', ":9: an annotation of photo.0.png has no bbox of four"),
        ("coco", JSON, "photo.1.png", "gone.png", ":3: there is no image gone.png"),
    ],
)
def test_errors_name_file_and_line(write, init, tmp_path, layout, file, old, new, message):
    replace(write(layout) / file, old, new)
    assert file + message in init(status=1).stderr
    assert not (tmp_path / "out").exists()


def test_skip_bad_leaves_out_the_image_of_a_damaged_file(write, init, tmp_path):
    replace(write("voc") / XML, "</bndbox>", "</box>")
    assert "-map -skip_bad" in init("-skip_bad").stderr
    assert {image.stem for image in listed(tmp_path / "out", "train")} == {f"photo.{i}" for i in (1, 3, 4, 6, 7)}


def stems_of(out):
    return {name: sorted(image.stem for image in listed(out, name)) for name in ("train", "valid")}


OWN_SPLIT = {
    name: sorted(stem for own, stem, _ in PHOTOS if own == split) for split, name in (("train",) * 2, ("val", "valid"))
}


@pytest.mark.parametrize(
    ("layout", "masks", "extension"),
    [("coco", "annotations/stuff_train2017", "jpg"), ("voc", "Annotations/trimaps", "jpg"), ("voc", "Masks", "png")],
)
def test_masks_are_not_taken_for_their_photos(write, init, tmp_path, layout, masks, extension):
    folder = write(layout)
    for photo in list(folder.rglob("*.png")):
        put_image(folder / masks / photo.name)
        photo.rename(photo.with_suffix(f".{extension}"))
    for file in folder.rglob("*.json"):
        file.write_text(file.read_text().replace(".png", f".{extension}"))
    assert "images that are in no list or have no usable annotation (10); left out" in init().stderr
    assert stems_of(tmp_path / "out") == OWN_SPLIT
    assert not [link for link in listed(tmp_path / "out", "train") if masks in str(link.resolve())]


@pytest.mark.parametrize("line", ["{}.png", "JPEGImages\\{}.png"])
def test_image_sets_may_hold_paths_and_have_other_names(write, init, tmp_path, line):
    folder = write("voc")
    (folder / "Annotations").rename(folder / "xml")
    shutil.rmtree(folder / "ImageSets")
    for name, stems in zip(("Train", "Validation"), OWN_SPLIT.values(), strict=True):
        put(folder / f"ImageSets/{name}.txt", "".join(line.format(stem) + "\n" for stem in stems))
    assert "warning" not in init().stderr
    assert stems_of(tmp_path / "out") == OWN_SPLIT


def test_an_image_that_is_described_twice_counts_once_and_stays_held_out(write, init, tmp_path):
    folder = write("coco")
    again = shutil.copy(folder / "annotations/instances_val2017.json", folder / "annotations/instances_all.json")
    assert "images that are described again (4)" in init().stderr
    assert stems_of(tmp_path / "out") == OWN_SPLIT
    replace(again, '"category_id": 3', '"category_id": 7')
    assert ".png has other boxes in " in init(out="other", status=1).stderr


@pytest.mark.parametrize(
    ("layout", "file", "old", "new"),
    [
        ("coco", JSON, '"image_id": 1, "category_id": 7', '"image_id": 1.0, "category_id": 7.0'),
        ("voc", XML, "</bndbox>", "</bndbox><part><name>head</name><bndbox><xmin>1</xmin></bndbox></part>"),
    ],
)
def test_other_spellings_give_the_same_boxes(write, init, tmp_path, layout, file, old, new):
    replace(write(layout) / file, old, new)
    init()
    assert boxes_of(tmp_path / "out/data/photo.0.png") == pytest.approx(sum(map(fractions, PHOTOS[1][2]), []), abs=1e-7)


ROTATION = "<attributes><attribute><name>rotation</name><value>{}</value></attribute>{}</attributes></object>"
OTHER_ATTRIBUTE = "<attribute><name>track_id</name><value>45</value></attribute>"


@pytest.mark.parametrize(("degrees", "cosine", "sine"), [(90, 0, 1), (330.0, 0.75**0.5, 0.5), ("left", 1, 0)])
@pytest.mark.parametrize("layout", ["voc", "coco"])
def test_a_turned_box_becomes_the_upright_one_around_it(write, init, tmp_path, layout, degrees, cosine, sine):
    if layout == "voc":
        replace(write(layout) / XML, "</object>", ROTATION.format(degrees, OTHER_ATTRIBUTE))
    else:
        replace(write(layout) / JSON, '"iscrowd"', f'"attributes": {json.dumps({"rotation": degrees})}, "iscrowd"')
    init()
    (class_id, x, y, w, h), *others = PHOTOS[1][2]
    wide, high = w * cosine + h * sine, w * sine + h * cosine
    boxes = [(class_id, x + (w - wide) / 2, y + (h - high) / 2, wide, high), *others]
    assert boxes_of(tmp_path / "out/data/photo.0.png") == pytest.approx(sum(map(fractions, boxes), []), abs=1e-7)


def test_the_keys_of_a_split_may_have_capitals(write, init, tmp_path):
    replace(write("ultralytics") / "data.yaml", "val: ", "Validation: ")
    init()
    assert stems_of(tmp_path / "out") == OWN_SPLIT


@pytest.mark.parametrize("dataset", ["set", "set/{}"], ids=["folder", "file"])
@pytest.mark.parametrize(
    ("file", "text", "lists"),
    [
        ("obj.data", "names = data/obj.names\n", ["Train.txt", "Validation.txt"]),
        ("data.yaml", f"names: {json.dumps(NAMES)}\n", ["autosplit_train.txt", "autosplit_val.txt"]),
    ],
    ids=["data", "autosplit"],
)
def test_a_description_without_lists_gives_the_names(write, init, tmp_path, dataset, file, text, lists):
    if file == "data.yaml":
        shutil.rmtree(write("ultralytics"))
    folder = tmp_path / "set"
    write_darknet(folder, splits=False)
    put(folder / file, text)
    assert "were drawn for validation" in init(dataset=dataset.format(file), out="drawn").stderr
    for name, stems in zip(lists, OWN_SPLIT.values(), strict=True):
        put(folder / name, "".join(f"./{stem}.png\n" for stem in stems))
    init(dataset=dataset.format(file))
    assert stems_of(tmp_path / "out") == OWN_SPLIT
    assert (tmp_path / "out/model.names").read_text().splitlines() == NAMES
    for labels in folder.glob("*.txt"):
        labels.unlink()
    assert "train" in init(dataset=f"set/{file}", out="none", status=1).stderr


def test_labelled_images_beyond_the_lists_of_a_yaml_file_get_a_warning(write, init):
    folder = write("roboflow")
    shutil.copytree(folder / "val", folder / "test")
    for file in folder.glob("test/*/*"):
        file.rename(file.with_name(f"other {file.name}"))
    assert "warning" not in init(out="before").stderr
    (folder / "test").rename(folder / "more")
    assert "listed neither for training nor for validation (4)" in init().stderr


def test_files_of_names_must_agree(write, init, tmp_path):
    folder = write("darknet")
    (folder / "obj.names").unlink()
    put(folder / "train/classes.txt", "ant\nbee\n")
    put(folder / "val/classes.txt", "ant\nbee\nwasp\n")
    init()
    assert (tmp_path / "out/model.names").read_text() == "ant\nbee\nwasp\n"
    put(folder / "val/classes.txt", "ant\nwasp\nbee\n")
    assert f'class 1 is "bee" in {folder}/train/classes.txt, but "wasp" in' in init(out="other", status=1).stderr


def test_test_images_without_labels_are_left_out(init, tmp_path):
    write_darknet(tmp_path / "set", splits=False)
    put_image(tmp_path / "set/test/secret.png")
    assert "test split have no labels" in init().stderr
    assert sorted(sum(stems_of(tmp_path / "out").values(), [])) == sorted(stem for _, stem, _ in PHOTOS)


def test_yaml_files_of_other_tools_are_passed_over(write, init, tmp_path):
    folder = write("ultralytics")
    (folder / "data.yaml").rename(folder / "insects.yaml")
    put(folder / "args.yaml", "epochs: 100\nval: true\n")
    init()
    assert stems_of(tmp_path / "out") == OWN_SPLIT


def test_difficult_boxes_count_neither_way(write, init, tmp_path):
    replace(write("voc") / "Annotations/photo.5.xml", "<difficult>0", "<difficult>1")
    init()
    first, *others = map(fractions, PHOTOS[6][2])
    images = dict(zip(listed(tmp_path / "out", "valid"), listed(tmp_path / "out", "difficult"), strict=True))
    image = tmp_path / "out/data/photo.5.png"
    assert boxes_of(images[image]) == pytest.approx(first, abs=1e-7)
    assert boxes_of(image) == pytest.approx(sum(others, []), abs=1e-7)


def test_a_failed_check_keeps_nothing(write, init, tmp_path):
    (write("darknet") / "val/photo.2.txt").write_text("7 0.5 0.5 0.1 0.1\n")
    assert "photo.2.txt:1" in init(status=1).stderr
    assert not (tmp_path / "out").exists()


def test_a_drawn_split_follows_the_seed(init, tmp_path):
    write_darknet(tmp_path / "set", splits=False)
    for out, seed in (("a", 1), ("b", 1), ("c", 2)):
        init("-seed", seed, out=out)
    a, b, c = (listed(tmp_path / out, "valid") for out in "abc")
    assert len(a) == 2
    assert a == b != c
    assert sorted(a + listed(tmp_path / "a", "train")) == sorted((tmp_path / "set").glob("*.png"))


@pytest.mark.parametrize(
    ("flags", "options", "message"),
    [
        ([], {"out": "set/new"}, "lies within the data set"),
        ([], {"out": "."}, "is not an empty folder"),
        ([], {"dataset": "absent"}, "there is no such folder or file"),
        ([], {"model": "absent"}, "absent: there is no such file"),
        (["-size", "48"], {"model": ROOT / "cfg/yolov3-tiny.cfg"}, "multiples of 32, such as 32x32 or 64x64"),
        (["-size", "96x80"], {"model": ROOT / "cfg/yolov3-tiny.cfg"}, "such as 96x64 or 96x96"),
        (["-weights", ROOT / "tests/golden/cli/net.weights"], {}, "the model is small.cfg; with -weights, give"),
        (["-weights", "small.cfg"], {}, "is not a .weights file"),
    ],
)
def test_refusals_change_nothing(write, init, tmp_path, flags, options, message):
    write("darknet")
    before = contents(tmp_path)
    assert message in init(*flags, **options, status=1).stderr
    assert contents(tmp_path) == before


def test_the_cfg_suits_the_data(write, init, tmp_path):
    write("darknet")
    (tmp_path / "small.cfg").write_text(
        MODEL.replace("=32", "=128").replace("classes=3", "classes=1").replace("=8", "=6")
    )
    init()
    net, *layers = read_cfg(tmp_path / "out/model.cfg")
    assert (net["width"], net["height"]) == ("192", "96")
    coarse, fine = (layer for layer in layers if layer["type"] == "yolo")
    assert (fine["mask"], coarse["mask"], fine["classes"], layers[-2]["filters"]) == ("0", "1", "3", "8")
    small_w, small_h, large_w, large_h = map(int, fine["anchors"].split(","))
    assert 8 * 8 < small_w * small_h < large_w * large_h < 72 * 56
    init("-size", "64x40", out="sized")
    assert "width=64\nheight=40\n" in (tmp_path / "sized/model.cfg").read_text()


def test_the_recipe_replaces_the_models_own_and_suits_every_head(write, init, darknet, tmp_path):
    write("darknet")
    own = {"batch": 64, "subdivisions": 8, "adam": 1, "muon": 1, "policy": "steps", "steps": 5, "scales": 0.1}
    dropped = {"B1": 0.5, "eps": 0.1, "mixup": 1, "cutmix": 1, "angle": 9, "label_smooth_eps": 0.1}
    own |= dropped | {"flip": 0}
    region = head().replace("[yolo]", "[region]").replace("mask=0,1\n", "")
    for out, last in ("yolo", head(focal_loss=1, truth_thresh=0.5, random=1)), ("region", region):
        (tmp_path / "own.cfg").write_text(section("net", **NET | own) + BODY + last)
        init(model="own.cfg", out=out)
        cfg = tmp_path / out / "model.cfg"
        net, *_, layer = read_cfg(cfg)
        assert [net[key] for key in ("batch", "subdivisions", "max_batches", "adamw")] == ["32", "4", "6000", "1"]
        assert not {"adam", "muon", "steps", "scales", "focal_loss", "truth_thresh", "random", *dropped} & {
            *net,
            *layer,
        }
        assert net["flip"] == "0"
        assert ("exact_loss" in layer) == (out == "yolo")
        cfg.write_text(cfg.read_text().replace("=6000", "=2").replace("burn_in=200", "burn_in=1"))
        assert "model.cfg:" not in darknet("detector", "train", cfg.with_suffix(".data"), cfg, "-nogpu").stderr


@pytest.mark.parametrize(("images", "updates", "decay"), [(2000, "12000", "0.1"), (9600, "30000", "0.04")])
def test_more_images_get_more_updates_and_less_decay(write, init, tmp_path, images, updates, decay):
    write("darknet")
    many = tmp_path / "many"
    for split, count in ("train", images), ("valid", 1):
        put_image(many / split / "0.png")
        put(many / split / "0.txt", "0 0.5 0.5 0.4 0.4\n")
        for number in range(1, count):
            for ending in "png", "txt":
                os.link(many / split / f"0.{ending}", many / split / f"{number}.{ending}")
    init(dataset=many)
    net = read_cfg(tmp_path / "out/model.cfg")[0]
    assert (net["max_batches"], net["decay"]) == (updates, decay)


def test_shipped_models_are_found_from_an_installation(write, darknet, binary, tmp_path):
    write("darknet")
    (tmp_path / "bin").mkdir()
    program = shutil.copy(binary, tmp_path / "bin")
    shutil.copytree(ROOT / "cfg", tmp_path / "share/darknet/cfg")
    for out, flags in (("yolo11s", []), *((name, ["-model", name]) for name in ("yolov4-tiny", "tiny-yolo-voc"))):
        darknet("detector", "init", "set", out, *flags, program=program)
        assert f"from the model {out}." in (tmp_path / out / "model.cfg").read_text()
    assert "yolov3-tiny, " in darknet("detector", "init", "set", "x", "-model", "v9", program=program, status=1).stderr


def test_the_three_commands_work_from_another_folder(write, init, darknet, tmp_path):
    write("coco")
    out = tmp_path / "my #1 run"
    init(out=out.name)
    cfg = out / "model.cfg"
    cfg.write_text(re.sub(r"max_batches=\d+", "max_batches=2", cfg.read_text()))
    elsewhere = tmp_path / "set/annotations"
    done = darknet("detector", "train", out / "model.data", cfg, "-map", "-nogpu", cwd=elsewhere)
    assert f"name = {NAMES[0]}, ap" in done.stdout
    darknet("export", cfg, out / "backup/model_final.weights", "model.onnx", cwd=elsewhere)
    assert "\n".join(NAMES).encode() in (elsewhere / "model.onnx").read_bytes()


@pytest.mark.parametrize(("name", "counts"), [("aquarium", (448, 190)), ("bccd", (292, 72))])
def test_real_data_sets_keep_their_split(init, shared, tmp_path, name, counts):
    init(dataset=shared / "data" / name)
    assert (len(listed(tmp_path / "out", "train")), len(listed(tmp_path / "out", "valid"))) == counts


def test_the_lists_of_voc_may_lie_at_the_top(write, init, tmp_path):
    folder = write("voc")
    for name in ("train.txt", "val.txt"):
        (folder / "ImageSets/Main" / name).rename(folder / name)
    assert "no split" not in init().stderr
    held_out = {stem for split, stem, _ in PHOTOS if split == "val"}
    assert {image.stem for image in listed(tmp_path / "out", "valid")} == held_out
