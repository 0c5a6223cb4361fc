"""`detector init` numbers the classes of XML and JSON files as those files do."""

import pytest
from annotated import STEMS, Annotated, coco, labelme, shape, voc


@pytest.fixture
def data(tmp_path, darknet):
    return Annotated(tmp_path, darknet)


def classes(data, stem="a"):
    return [box[0] for box in data.boxes(stem)]


@pytest.mark.parametrize(
    ("categories", "names", "numbers"),
    [
        ([(0, "a"), (1, "b"), (2, "a")], "aba", [0, 1, 2]),
        ([(10, "c"), (9, "b"), (-1, "a")], "abc", [2, 1, 0]),
        ([("zebra", "z"), ("elephant", "e"), ("ox", "o")], "zeo", [0, 1, 2]),
    ],
)
def test_each_id_of_a_coco_file_is_a_class(data, categories, names, numbers):
    data.put("instances.json", coco(data.images(STEMS), categories))
    data.init()
    assert (data.names(), classes(data)) == (list(names), numbers)


def put_splits(data, train, valid):
    data.put("train.json", coco(data.images("abc"), train))
    data.put("val.json", coco(data.images("de"), valid))


@pytest.mark.parametrize(
    ("train", "valid", "names", "numbers"),
    [
        ([(1, "a"), (3, "c")], [(1, "a"), (2, "b"), (3, "c")], "abc", [0, 1, 2]),
        ([(0, "c"), (1, "b"), (2, "a")], [(0, "a"), (1, "d")], "cbad", [2, 3]),
        ([(0, "a"), (1, "b"), (2, "a")], [(2, "a")], "aba", [2]),
    ],
)
def test_several_coco_files_share_their_classes(data, train, valid, names, numbers):
    put_splits(data, train, valid)
    data.init()
    assert (data.names(), classes(data, "d")) == (list(names), numbers)


def test_namesakes_whose_ids_differ_between_files_are_refused(data):
    put_splits(data, [(0, "a"), (1, "a")], [(1, "a"), (2, "a")])
    assert 'several categories are called "a"' in data.init(status=1)


@pytest.mark.parametrize(
    ("parents", "names"),
    [
        (["none", "cells", "cells", "cells"], ["cells", "red", "white"]),
        (["life", "cells", "cells", "red"], ["cells", "cells", "red", "white"]),
    ],
)
def test_only_roboflows_heading_is_dropped(data, parents, names):
    instances = coco(data.images(STEMS), list(enumerate(["cells", "cells", "red", "white"])), [(3, [9, 9, 20, 10])])
    for category, parent in zip(instances["categories"], parents, strict=True):
        category["supercategory"] = parent
    data.put("_annotations.coco.json", instances)
    data.init()
    assert (data.names(), classes(data)) == (names, [len(names) - 1])


def test_a_file_of_names_gives_the_order(data):
    data.put("classes.txt", "b\na\na\n")
    data.put("instances.json", coco(data.images(STEMS), list(enumerate("acba"))))
    assert 'lacks 1 of the labels, such as "c"' in data.init()
    assert (data.names(), classes(data)) == (list("baac"), [1, 3, 0, 2])


def test_labels_that_are_numbers_keep_their_numbers(data):
    data.beside_each(".xml", voc(*map(str, range(11, -1, -1))))
    data.init()
    assert (data.names(), classes(data)) == (list(map(str, range(12))), list(range(11, -1, -1)))


def test_numbers_beside_a_file_of_names_are_refused(data):
    data.beside_each(".xml", voc("1", "2"))
    data.put("classes.txt", "ant\nbee\ncow\n")
    assert "a.xml:2: the labels are numbers, such as 1, but " in data.init(status=1)


def test_a_stray_file_of_names_adds_no_classes(data):
    data.beside_each(".xml", voc("bee"))
    data.put("coco.names", "person\nbicycle\n")
    data.init()
    assert (data.names(), classes(data)) == (["bee"], [0])


def test_labelmes_words_for_no_object_are_no_classes(data):
    data.beside_each(".json", lambda image: labelme(image, shape("rectangle", [9, 9], [30, 30])))
    data.put("labels.txt", "__ignore__\n_background_\ndog\ncat\n")
    data.init()
    assert (data.names(), classes(data)) == (["dog", "cat"], [1])
