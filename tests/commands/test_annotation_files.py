"""`detector init` on XML and JSON files as programs and people save them, and on those that it must not use."""

import json
import math

import pytest
from annotated import STEMS, Annotated, coco, labelme, near, shape, voc

CAT = shape("rectangle", [0, 9], [30, 30])


@pytest.fixture
def data(tmp_path, darknet):
    return Annotated(tmp_path, darknet)


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf, 10**30, "\ud83d", "\ud83d\\", "\udc00\ud800\udcff"])
def test_whatever_python_writes_may_stand_in_an_unused_field(data, value):
    instances = coco(data.images(STEMS))
    for annotation in instances["annotations"]:
        annotation["area"] = value
    data.put("instances.json", instances)
    data.init()
    assert (data.stems(), data.boxes()) == (STEMS, near((0, 9, 9, 29, 19)))


def test_escapes_give_the_names_that_python_meant(data):
    name = "🐝 \\udc80 é"
    instances = coco(data.images([*STEMS, "caf\udce9"]), [(1, name)])
    data.put("instances.json", {"info": "🐝\udcff\\" * 5000} | instances)  # escapes at every place of the buffer
    data.init()
    assert (data.names(), data.boxes("caf\udce9")) == ([name], near((0, 9, 9, 29, 19)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_may_have_a_byte_order_mark(data, encoding):
    instances = {"info": "蜂" * 9000} | coco(data.images(STEMS), [(1, "蜂")])
    data.put("instances.json", json.dumps(instances, ensure_ascii=False).encode(encoding))
    data.init()
    assert data.names() == ["蜂"]


def test_a_label_in_a_code_page_is_refused_but_an_unused_field_is_not(data):
    images = data.images(STEMS)
    data.put("instances.json", json.dumps(coco(images, [(1, "café")]), ensure_ascii=False).encode("cp1252"))
    assert "is not UTF-8; save the file as UTF-8" in data.init(status=1)
    data.put("instances.json", json.dumps(coco(images) | {"info": "café"}, ensure_ascii=False).encode("cp1252"))
    data.init()
    assert data.names() == ["cat"]


def test_a_bbox_with_nan_costs_only_its_image(data):
    instances = coco(data.images(STEMS))
    instances["annotations"][1]["bbox"] = [9, math.nan, 20, 10]
    data.put("instances.json", instances)
    assert "an annotation of b.png has no bbox of four numbers" in data.init(status=1)
    data.init("-skip_bad")
    assert data.stems() == "acde"


@pytest.mark.parametrize(
    ("declared", "saved", "name"),
    [
        ("utf8", "utf-8", "蜂"),
        ("utf-8-sig", "utf-8-sig", "蜂"),
        ("GBK", "gbk", "蜂"),
        ("gb2312", "gbk", "貓"),
        ("Shift_JIS", "cp932", "表~①"),
        ("EUC-KR", "euc_kr", "벌"),
        ("Big5", "big5", "蜂"),
        ("windows-1252", "cp1252", "œuf €"),
        ("windows-1251", "cp1251", "пчела"),
        ("latin-1", "latin-1", "café"),
        ("UTF-16", "utf-16", "蜂"),
        ("UTF-16", "utf-8", "蜂"),
        ("UTF-8", "utf-16", "蜂"),
    ],
)
def test_xml_is_read_in_the_encoding_that_it_declares(data, declared, saved, name):
    text = voc(name, before=f'<?xml version="1.0" encoding="{declared}"?>\n', inside=f"<path>{name * 5000}</path>")
    data.beside_each(".xml", text.encode(saved))
    data.init()
    assert (data.names(), data.boxes()) == ([name], near((0, 0, 9, 30, 30)))


GOOD_XML, GOOD_JSON = voc("cat"), json.dumps(labelme("c.png", CAT))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", ":1: damaged XML at column 1: the file is empty"),
        (GOOD_XML[:9], "the file ends too early"),
        (GOOD_XML[:-14], "the file ends too early"),
        (bytes(300), ":1: damaged XML"),
        ('\n\n<?xml version="1.0"?>' + voc("R & D"), ":4: damaged XML at column 18: this character cannot stand here"),
        (GOOD_XML.replace("</xmax>", ""), "<xmax> of line 2 is still open"),
        (GOOD_XML * 2, ":4: damaged XML at column 1: more follows the last closing tag"),
        (voc("café").encode("cp1252"), "these bytes are not in the file's encoding"),
        (b'<?xml version="1.0" encoding="GBK"?><annotation><a/>\xff\xff', "these bytes are not in the file's"),
        (voc("cat", before='<?xml version="1.0" encoding="elvish"?>'), 'does not know its encoding, "elvish"'),
        (voc(inside="<objects><object><points/></object></objects>"), "an <object> must lie directly within"),
        (voc(inside="<a>" * 64 + "</a>" * 64), "nested deeper than the limit of 64 levels"),
    ],
    ids=range(12),
)
def test_damaged_xml_is_explained_and_never_background(data, content, message):
    data.beside_each(".xml", GOOD_XML)
    data.put("c.xml", content)
    assert message in data.init(status=1).partition("c.xml")[2]
    data.init("-skip_bad")
    assert data.stems() == "abde"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        (GOOD_JSON[:12], "the file ends too early"),
        (GOOD_JSON[:-9], "the file ends too early"),
        (str(labelme("c.png", CAT)), ":1: damaged JSON at column 2: text needs double quotes"),
        (GOOD_JSON[:-1] + ",\n}", ":2: damaged JSON at column 1: a comma stands before the closing }"),
        (GOOD_JSON.replace("30]]", "30],]"), "a comma stands before the closing ]"),
        (GOOD_JSON.replace("c.png", "D:\\photos\\c.png"), "a backslash stands alone"),
        (GOOD_JSON.replace("null,", "None,"), "a value is missing"),
        (GOOD_JSON.replace("null,", "null"), "a comma or a closing } is missing"),
        ("// mine\n" + GOOD_JSON, "JSON has no comments"),
        (GOOD_JSON + "\n" + GOOD_JSON, ":2: damaged JSON at column 1: more follows the end"),
        ('{"a":' * 100000, "nested deeper than the limit of 64 levels"),
    ],
    ids=range(12),
)
def test_damaged_json_is_explained_and_never_background(data, content, message):
    data.beside_each(".json", lambda image: labelme(image, CAT))
    data.put("c.json", content)
    assert message in data.init(status=1).partition("c.json")[2]
    data.init("-skip_bad")
    assert data.stems() == "abde"


def test_a_split_whose_file_is_empty_is_not_passed_over(data):
    data.put("train.json", coco(data.images("abc")))
    data.images("de")
    data.put("val.json", "")
    assert "val.json:1: damaged JSON" in data.init(status=1)


WRITERS = {
    "voc": lambda data, stems: data.beside_each(".xml", GOOD_XML, stems),
    "labelme": lambda data, stems: data.beside_each(".json", lambda image: labelme(image, CAT), stems),
    "coco": lambda data, stems: data.put("set.json", coco(data.images(stems), boxes=[(1, [0, 9, 30, 21])])),
}


@pytest.mark.parametrize("layout", WRITERS)
def test_unrelated_files_are_ignored(data, layout):
    WRITERS[layout](data, STEMS)
    unrelated = {
        "package.json": {"images": ["a.png"], "categories": [1], "shapes": 3},
        "results.json": [{"image_id": 0, "bbox": [1, 2, 3, 4]}],
        "captions.json": {"images": [{"id": 0, "file_name": "a.png"}], "annotations": [{"image_id": 0, "caption": ""}]},
        "settings.json": "{ // a comment\n}",
        "log.json": '{"step": 1}\n{"step": 2}\n',
        "deep.json": '{"a":' * 99 + "1" + "}" * 99,
        "empty.json": "",
        "camera/a.json": {"exposure": 0.01},
        "camera/b.json": "",
        "camera/a.xml": "<camera><size><width>wide</width></size></camera>",
        "notes.xml": "<annotation><text>sunny</text></annotation>",
        "page.xml": "<html><br></html>",
        "empty.xml": "",
    }
    for name, content in unrelated.items():
        data.put(name, content)
    assert "warning" not in data.init()
    assert (data.stems(), data.boxes()) == (STEMS, near((0, 0, 9, 30, 30)))


@pytest.mark.parametrize("layout", WRITERS)
def test_images_that_no_file_mentions_are_left_out(data, layout):
    WRITERS[layout](data, STEMS)
    data.images("xy")
    assert "have no usable annotation (2); left out" in data.init()
    assert data.stems() == STEMS


def test_a_coco_file_without_annotations_makes_no_backgrounds(data):
    WRITERS["coco"](data, STEMS)
    data.put("to_label.json", coco(data.images("xy")) | {"annotations": []})
    assert "have no usable annotation (2); left out" in data.init()
    assert data.stems() == STEMS


@pytest.mark.parametrize(("most", "few"), [("voc", "labelme"), ("labelme", "coco"), ("coco", "voc")])
def test_labels_in_a_second_format_are_not_lost(data, most, few):
    WRITERS[most](data, STEMS)
    WRITERS[few](data, "ax")
    assert "x.png is labelled here, but the data set is read as" in data.init(status=1)
    WRITERS[most](data, STEMS + "x")
    data.init()
    assert data.stems() == STEMS + "x"


def test_label_files_beside_xml_are_not_lost(data):
    WRITERS["voc"](data, STEMS)
    data.beside_each(".txt", "0 .5 .5 .2 .2\n", "x")
    assert "x.png has a .txt label file, but the data set is read as VOC XML" in data.init(status=1)


def test_of_two_formats_the_one_with_a_split_is_read(data):
    WRITERS["voc"](data, STEMS)
    data.put("instances_train.json", coco(data.images("ab")))
    data.put("val.json", coco(data.images("cde")))
    data.put("person_keypoints_train.json", coco(data.images("ab"), [(7, "person")]))
    data.init()
    assert (data.names(), data.stems("train"), data.stems("valid")) == (["cat"], "ab", "cde")


def test_image_sets_of_one_class_state_no_split(data):
    WRITERS["voc"](data, STEMS)
    data.put("ImageSets/Main/validate.txt", "b\nd\n")
    data.put("ImageSets/Main/cat_train.txt", "a  1\nb -1\n")
    data.init()
    assert (data.stems("train"), data.stems("valid")) == ("ace", "bd")
