"""Labels and names through whole commands: other formats, headings, and the files that -save_labels writes."""

import pytest

MODEL = ("obj.data", "net.cfg", "net.weights", "-nogpu")
TEST, MAP = (("detector", word, *MODEL) for word in ("test", "map"))
IMAGE = "images/000010.png"


def relabel(case, text):
    for path in case.glob("images/*.txt"):
        path.write_text(text)


@pytest.mark.parametrize("flags", [[], ["-skip_bad"]])
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("0 .7 .7 .1 .1 .68 .68 .72 .72\n", "look like a box with key points"),
        ("0 .1 .2 .5 .6\n1 .3 .1 .9 .7\n2 .05 .4 .3 .9\n", "the labels look like x1 y1 x2 y2"),
    ],
    ids=["key_points", "corners"],
)
def test_labels_of_another_format_stop(darknet, case, labels, message, flags):
    relabel(case, labels)
    done = darknet(*MAP, *flags, status=1)
    assert message in done.stderr
    assert "-skip_bad" not in done.stderr
    assert done.stdout == ""


def test_a_heading_in_the_names_stops(darknet, case):
    (case / "obj.names").write_text("name\nant\nbee\ncow\n")
    assert 'obj.names: "name" looks like a heading' in darknet(*MAP, status=1).stderr


def test_a_misspelt_valid_key_stops(darknet, case):
    (case / "obj.data").write_text((case / "obj.data").read_text().replace("valid", "vaild"))
    assert 'obj.data:3: unknown key "vaild"; did you mean valid?' in darknet(*MAP, status=1).stderr


def test_a_box_with_its_centre_outside_scores_as_its_part_inside(darknet, case):
    relabel(case, "2 0.125 0.875 0.25 0.25\n")
    inside = darknet(*MAP).stdout
    assert "(TP = 0" not in inside.split("name = cow")[1].splitlines()[0]
    relabel(case, "2 -0.125 1.25 0.75 1\n")
    assert darknet(*MAP).stdout == inside


def test_saved_labels_are_clipped_and_go_where_labels_are_read_from(darknet, case):
    for path in case.glob("images/*.txt"):
        path.unlink()
    (case / "labels").mkdir()
    (case / "images/new").mkdir()
    (case / IMAGE).rename(case / "images/new/a.png")
    printed = darknet(*TEST, "images/new", "-save_labels", "-ext_output").stdout
    assert "top_y:   -" in printed
    rows = [list(map(float, line.split())) for line in (case / "labels/new/a.txt").read_text().splitlines()]
    assert max(max(abs(x - 0.5) + w / 2, abs(y - 0.5) + h / 2) for _, x, y, w, h in rows) == pytest.approx(
        0.5, abs=1e-4
    )
    assert not list(case.glob("images/**/*.txt"))
    (case / "list.txt").write_text("images/new/a.png\n")
    assert f"1 image, {len(rows)} boxes" in darknet(*MAP).stderr


def test_saving_keeps_labels_of_every_kind(darknet, case):
    (case / "images/000003.txt").write_text("")
    (case / "images/000017.txt").rename(case / "images/000017.png.txt")
    (case / "images/000031.txt").unlink()
    before = {path: path.read_bytes() for path in case.glob("images/*")}
    assert "Kept the existing labels of 4 of 5 images" in darknet(*TEST, "images", "-save_labels").stderr
    assert {path: path.read_bytes() for path in before} == before
    assert set(case.glob("images/*")) - set(before) == {case / "images/000031.txt"}


def test_overwriting_destroys_no_earlier_labels(darknet, case):
    labels = (case / IMAGE).with_suffix(".txt")
    (case / "labels").mkdir()
    twin = case / "labels" / labels.name
    versions = [labels.read_text()]
    twin.write_text(versions[0])
    for thresh in (0.25, 0.25, 1):
        darknet(*TEST, IMAGE, "-save_labels", "-overwrite", "-thresh", thresh)
        versions.append(labels.read_text())
    assert versions[0] != versions[1] == versions[2] != versions[3] == twin.read_text() == ""
    assert [path.read_text() for path in sorted(case.glob("images/*.bak*"))] == versions[:2]


def test_an_image_that_is_listed_again_is_scored_once(darknet, case):
    once = darknet(*MAP).stdout
    listing = case / "list.txt"
    listing.write_text(f"./{IMAGE}\n" * 2 + listing.read_text())
    done = darknet(*MAP)
    assert "listed again (2); each counts once" in done.stderr
    assert [line for line in done.stdout.splitlines() if "%" in line or "TP" in line] == [
        line for line in once.splitlines() if "%" in line or "TP" in line
    ]
    assert "each counts once" in darknet("detector", "valid", *MODEL).stderr
