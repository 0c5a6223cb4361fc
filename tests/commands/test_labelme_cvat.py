"""`detector init` on LabelMe's JSON and CVAT's XML."""

import pytest
from annotated import STEMS, Annotated, labelme, near, shape

CAT = shape("rectangle", [30, 30], [9, 9])
BOX = '<box label="cat" xtl="9" ytl="9" xbr="30" ybr="30" occluded="0"/>'


@pytest.fixture
def data(tmp_path, darknet):
    return Annotated(tmp_path, darknet)


@pytest.mark.parametrize(
    ("shapes", "edges"),
    [
        ([CAT], [(9, 9, 30, 30)]),
        ([shape("rectangle", [9, 9], [30, 9], [30, 20], [9, 20])], [(9, 9, 30, 20)]),
        ([shape("polygon", [9, 20], [70, 5], [30, 40])], [(9, 5, 64, 40)]),
        ([{"label": "cat", "points": [[9, 20], [40, 5], [30, 40]]}], [(9, 5, 40, 40)]),
        ([shape("oriented_rectangle", [20, 5], [30, 15], [20, 25], [10, 15])], [(10, 5, 30, 25)]),
        ([shape("circle", [20, 20], [23, 16])], [(15, 15, 25, 25)]),
        ([shape("mask", [9, 9], [19, 29], mask="iVBOR" * 9000)], [(9, 9, 20, 30)]),
        ([shape("line", [9, 20], [40, 20])], [(9, 19.5, 40, 20.5)]),
        ([shape("linestrip", [9, 20], [20, 5], [40, 20])], [(9, 5, 40, 20)]),
        ([shape("point", [20, 20], label="nose"), CAT, shape("points", [1, 1], [5, 5])], [(9, 9, 30, 30)]),
        ([shape("polygon", [1, 1], [5, 1], [5, 5], label="__ignore__"), CAT], [(9, 9, 30, 30)]),
        ([CAT | {"difficult": True}, shape("rectangle", [1, 1], [5, 5], difficult=False)], [(1, 1, 5, 5)]),
        (
            [
                shape("polygon", [x, 9], [x + 5, 9], [x, 20], group_id=g)
                for x, g in ((5, 0), (20, 1), (40, 0), (50, None))
            ],
            [(5, 9, 45, 20), (20, 9, 25, 20), (50, 9, 55, 20)],
        ),
    ],
    ids=range(13),
)
def test_labelmes_shapes_give_the_boxes_around_them(data, shapes, edges):
    data.beside_each(".json", lambda image: labelme(image, *shapes))
    assert "LabelMe JSON" in data.init()
    assert (data.names(), data.stems()) == (["cat"], STEMS)
    assert data.boxes() == near(*((0, *box) for box in edges))


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (shape("point", [20, 20]), "c.png has only points"),
        (shape("star", [1, 1], [5, 5]), 'the shape_type "star" is not known'),
        (shape("rectangle", [1, 1]), "a shape has no usable coordinates"),
        (shape("rectangle", [1, 1], [5, None]), "which is not a number"),
        (shape("rectangle", 1, 1, 5, 5), "a point needs two numbers"),
        (CAT | {"label": None}, "a shape has no label"),
    ],
    ids=range(6),
)
def test_a_labelme_shape_that_gives_no_box_makes_no_background(data, bad, message):
    data.beside_each(".json", lambda image: labelme(image, bad if image == "c.png" else CAT))
    assert message in data.init(status=1).partition("c.json:1: ")[2]
    data.init("-skip_bad")
    assert data.stems() == "abde"


def test_labelme_finds_its_image_by_its_own_name_and_then_by_its_image_path(data):
    data.images(["train/images/a", "train/images/b", "train/images/c", "val/images/a"])
    data.put("train/json/a.json", labelme("..\\images\\b.png", CAT))
    data.put("train/json/b.json", labelme("before renaming.png"))
    data.put("train/json/c_labels.json", labelme("..\\images\\c.png", CAT, CAT | {"label": "ant"}))
    data.put("val/json/a.json", labelme("../images/a.png", CAT))
    data.init()
    assert (data.stems("train"), data.names()) == ("abc", ["ant", "cat"])
    assert data.listed("valid")[0].resolve() == data.root / "val/images/a.png"
    assert [[box[0] for box in data.boxes(stem)] for stem in "abc"] == [[1], [], [1, 0]]


def cvat(images, labels=("cat",), kind="task", meta=""):
    names = "".join(name if "<" in name else f"<label><name>{name}</name></label>" for name in labels)
    head = f"<version>1.1</version><meta><{kind}><name>mine</name>{meta}<labels>{names}</labels></{kind}></meta>"
    return f'<?xml version="1.0" encoding="utf-8"?>\n<annotations>{head}\n{"".join(images)}</annotations>\n'


def image(stem, shapes=BOX, more=""):
    return f'<image id="0" name="{stem}.png" width="64" height="48" {more}>{shapes}</image>\n'


CUBOID = " ".join(
    f'x{corner}{face}="{x + 10 * face}" y{corner}{face}="{y + 5 * face}"'
    for face in (1, 2)
    for corner, x, y in (("tl", 0, 0), ("bl", 0, 20), ("tr", 20, 0), ("br", 20, 20))
)
DIFFICULT = '<box label="cat" xtl="1" ytl="1" xbr="5" ybr="5"><attribute name="difficult">true</attribute></box>'
SKELETON = '<skeleton label="cat"><points label="nose" points="1,1"/><points label="tail" points="5,5"/></skeleton>'


@pytest.mark.parametrize(
    ("shapes", "edges"),
    [
        (BOX, (9, 9, 30, 30)),
        ('<box label="cat" xtl="10" ytl="15" xbr="30" ybr="25" rotation="90.00"/>', (15, 10, 25, 30)),
        ('<polygon label="cat" points="9.00,20.00;40.50,5.00;30.00,40.00"/>', (9, 5, 40.5, 40)),
        (f'<polygon label="cat" points="{"9.00,20.00;" * 900}40,5;30,40"/>', (9, 5, 40, 40)),
        ('<polyline label="cat" points="9,20;20,5;40,20"/>', (9, 5, 40, 20)),
        ('<ellipse label="cat" cx="30" cy="20" rx="14" ry="2" rotation="45"/>', (20, 10, 40, 30)),
        ('<mask label="cat" rle="0, 200" left="9" top="5" width="20" height="10"/>', (9, 5, 29, 15)),
        (f'<cuboid label="cat" {CUBOID}/>', (10, 5, 40, 30)),
        (f'<tag label="cat"/>{SKELETON}<points label="cat" points="1,1;5,5"/>{DIFFICULT}{BOX}', (9, 9, 30, 30)),
        ("".join(f'<polygon label="cat" group_id="3" points="{x},9;{x},20;20,9"/>' for x in (5, 40)), (5, 9, 40, 20)),
    ],
    ids=range(10),
)
def test_cvats_shapes_give_the_boxes_around_them(data, shapes, edges):
    data.images(f"images/{stem}" for stem in STEMS)
    data.put("annotations.xml", cvat(image(stem, shapes) for stem in STEMS))
    assert "CVAT XML" in data.init()
    assert (data.names(), data.stems(), data.boxes()) == (["cat"], STEMS, near((0, *edges)))


@pytest.mark.parametrize("dataset", ["set", "set/annotations.xml"])
def test_a_cvat_project_keeps_its_labels_in_order_and_its_subsets(data, dataset):
    data.images(["images/Train/a", "images/Train/b", "images/Validation/a"])
    joint = "<label><name>nose</name><parent>zebra</parent></label>"
    cat = "<label><name>cat</name><attributes><attribute><name>age</name></attribute></attributes></label>"
    images = [
        image("a", BOX, 'subset="Train"'),
        image("b", "", 'subset="Train"'),
        image("a", BOX, 'subset="Validation"'),
    ]
    data.put("annotations.xml", cvat(images, ["zebra", joint, cat, "ant"], "project"))
    data.init(dataset=dataset)
    assert (data.names(), data.stems("train")) == (["zebra", "cat", "ant"], "ab")
    assert data.listed("valid")[0].resolve() == data.root / "images/Validation/a.png"
    assert (data.boxes("a"), data.boxes("b")) == (near((1, 9, 9, 30, 30)), [])


def test_cvat_tasks_keep_their_subsets(data):
    for task, subset, stems in ("one", "Train", "abc"), ("two", "Validation", "de"):
        data.images(f"{task}/images/{stem}" for stem in stems)
        data.put(f"{task}/annotations.xml", cvat(map(image, stems), meta=f"<subset>{subset}</subset>"))
    data.init()
    assert (data.stems("train"), data.stems("valid")) == ("abc", "de")


def test_cvats_tracks_are_refused_with_the_remedy(data):
    data.images(f"images/frame_00000{n}" for n in range(3))
    data.put("annotations.xml", cvat([f'<track id="0" label="cat">{BOX}</track>']))
    assert 'annotations.xml:3: it holds the tracks of a video; export the task as "CVAT for' in data.init(status=1)


def test_a_cvat_box_without_a_corner_makes_no_background(data):
    data.images(STEMS)
    data.put("annotations.xml", cvat(image(s, BOX.replace('ybr="30"', "") if s == "c" else BOX) for s in STEMS))
    assert "annotations.xml:5: a shape has no usable coordinates" in data.init(status=1)
    data.init("-skip_bad")
    assert data.stems() == "abde"
