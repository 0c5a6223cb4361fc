"""`detector init` puts the boxes of XML and JSON files where their objects are, whatever size the files state."""

import numpy as np
import pytest
from annotated import SIZE, STEMS, Annotated, coco, near, voc
from PIL import Image, ImageOps

UPRIGHT = SIZE[::-1]
ORIENTATION_TAG = 0x112


@pytest.fixture
def data(tmp_path, darknet):
    return Annotated(tmp_path, darknet)


@pytest.mark.parametrize(
    ("bbox", "edges"),
    [([-30, 9, 50, 20], (0, 9, 20, 29)), ([40, 9, 50, 20], (40, 9, 64, 29)), ([-99, 40, 300, 300], (0, 40, 64, 48))],
)
def test_a_box_that_is_partly_inside_is_clipped(data, bbox, edges):
    data.put("instances.json", coco(data.images(STEMS), boxes=[(1, bbox)]))
    assert "warning" not in data.init()
    assert (data.stems(), data.boxes()) == (STEMS, near((0, *edges)))


@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        ([[64, 9, 10, 10]], "lies wholly outside a.png"),
        ([[30, 9, -10, 10]], "has a negative size"),
        ([[10 + n, 9, 60, 40] for n in range(3)], "its boxes look like [x1, y1, x2, y2]"),
    ],
)
def test_impossible_boxes_are_refused(data, boxes, message):
    data.put("instances.json", coco(data.images(STEMS), boxes=[(1, bbox) for bbox in boxes]))
    assert message in data.init(status=1)


def photos(data, stems, orientation):
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = orientation
    return data.images([f"{stem}.jpg" for stem in stems], exif=exif)


def test_boxes_that_fit_only_the_upright_photo_are_used_so(data):
    instances = coco(photos(data, STEMS, 6), boxes=[(1, [2, 50, 8, 10])])
    instances["annotations"][1]["bbox"] = [2, 5, 8, 10]  # fits either way, and follows the others
    data.put("instances.json", instances)
    assert "warning" not in data.init()
    assert data.boxes("a", UPRIGHT) + data.boxes("b", UPRIGHT) == near((0, 2, 50, 10, 60), (0, 2, 5, 10, 15))


def as_pillow_shows(edges, orientation):
    left, top, right, bottom = edges
    mask = np.zeros(SIZE[::-1], np.uint8)
    mask[top:bottom, left:right] = 1
    stored = Image.fromarray(mask)
    stored.getexif()[ORIENTATION_TAG] = orientation
    upright = ImageOps.exif_transpose(stored)
    return upright.size, upright.getbbox()


def test_boxes_on_the_stored_pixels_follow_the_orientation(data):
    names = [photos(data, [orientation], orientation)[0] for orientation in range(1, 9)]
    data.put("instances.json", coco(names, boxes=[(1, [50, 5, 10, 8])]))
    data.init()
    for orientation in range(1, 9):
        size, edges = as_pillow_shows((50, 5, 60, 13), orientation)
        assert data.boxes(orientation, size) == near((0, *edges))


def test_boxes_that_fit_a_rotated_photo_either_way_are_refused(data):
    data.put("instances.json", coco(photos(data, STEMS, 6)))
    assert "the boxes do not tell which way up they were drawn" in data.init(status=1)


@pytest.mark.parametrize(
    ("stated", "drawn", "edges"),
    [
        ((128, 96), (0, 20, 100, 60), (0, 10, 50, 30)),
        ((32, 24), (0, 5, 34, 15), (0, 10, 64, 30)),
        ((32, 24), (0, 25, 50, 45), (0, 25, 50, 45)),
        ((48, 64), (0, 10, 60, 30), (0, 10, 60, 30)),
        ((0, 0), (0, 10, 60, 30), (0, 10, 60, 30)),
    ],
    ids=["reduced", "enlarged", "misstated", "swapped", "unstated"],
)
def test_the_boxes_tell_which_of_two_sizes_they_are_in(data, stated, drawn, edges):
    data.beside_each(".xml", voc(("cat", *drawn), size=stated))
    assert "warning" not in data.init()
    assert data.boxes() == near((0, *edges))


@pytest.mark.parametrize(
    ("stated", "boxes"),
    [((100, 100), [(0, 10, 90, 90)]), ((48, 64), [(0, 10, 30, 60)]), ((640, 480), [(0, n, 30, 30) for n in range(4)])],
    ids=["cropped or stretched", "rotated", "all in one corner"],
)
def test_another_size_that_the_boxes_do_not_explain_is_refused(data, stated, boxes):
    data.beside_each(".xml", voc(*(("cat", *box) for box in boxes), size=stated))
    assert "a.png is stated as {} x {}, but is 64 x 48".format(*stated) in data.init(status=1)


@pytest.mark.parametrize("bbox", [{}, {"bbox": []}, {"bbox": None}, {"bbox": [0, 0, 0, 0]}], ids=str)
def test_polygons_give_the_box_where_there_is_no_bbox(data, bbox):
    instances = coco(data.images(STEMS))
    polygons = [[9, 5, 20, 5, 20, 12], [30, 20, 40, 20, 35, 30.5]]
    instances["annotations"][0] = {"image_id": 0, "category_id": 1, "segmentation": polygons} | bbox
    instances["annotations"][1]["segmentation"] = polygons
    data.put("instances.json", instances)
    data.init()
    assert (data.boxes("a"), data.boxes("b")) == (near((0, 9, 5, 40, 30.5)), near((0, 9, 9, 29, 19)))


def test_run_lengths_are_not_taken_for_a_polygon(data):
    instances = coco(data.images(STEMS))
    mask = {"size": [48, 64], "counts": [9, 5, 20, 5, 20, 12]}
    instances["annotations"][0] |= {"bbox": [], "segmentation": mask}
    data.put("instances.json", instances)
    assert "a.png has no bbox of four numbers" in data.init(status=1)
