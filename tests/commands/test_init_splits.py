"""`detector init` keeps the split that a data set states, and all copies of a photo on one side."""

import shutil

import pytest
from data_sets import LABEL, DataSet


@pytest.fixture
def data(tmp_path, darknet):
    return DataSet(tmp_path, darknet)


@pytest.mark.parametrize(
    "copies",
    [
        [f"p{{}}_jpg.rf.{letter * 32}" for letter in "abc"],
        ["p{}_jpeg_jpg.rf.2f319e", "p{}_png.rf.663555_jpg.rf.7411b1", "p{}_jpg-rf-5abcce_jpg.rf.5abcce"],
        ["p{}", "p{}_aug1", "p{}_aug_2"],
        ["p{}_augmented_0", "p{}_augmented_1", "p{}_augmented_2"],
        ["p{}_flip", "p{}_rot90", "p{}_flip_rotated_-15"],
        ["p{}", "p{}_blur", "p{} - Copy (2)"],
        ["raw/p{}", "more/aug_p{}", "more/aug_1_p{}"],
        ["p{}", *(f"cats_original_p{{}}.jpg_{letter * 8}-1111-2222-3333-444444444444" for letter in "ab")],
    ],
    ids=lambda copies: copies[1],
)
def test_augmented_copies_stay_on_one_side(data, copies):
    photos = [{copy.format(i) for copy in copies} for i in range(10)]
    data.labelled(*set().union(*photos))
    assert "They show 10 photos" in data.init()
    train, valid = data.split()
    assert len(train) == 24
    assert sorted(len(photo & set(valid)) for photo in photos) == [0] * 8 + [3, 3]


def test_identical_files_stay_on_one_side(data):
    for i in range(10):
        data.labelled(f"a{i}", f"b{i}", f"c{i}")
        for letter in "bc":
            shutil.copy(data.root / f"a{i}.ppm", data.root / f"{letter}{i}.ppm")
    data.init()
    train, valid = data.split()
    assert (len(train), len(valid)) == (24, 6)
    assert not {name[1] for name in train} & {name[1] for name in valid}


@pytest.mark.parametrize("pattern", ["black_rot_{}", "car_flipped_{}", "photo ({})", "clip{}/0001", "2023_aug_{:03}"])
def test_a_numbered_series_is_no_photos_copies(data, pattern):
    count = 105 if "aug" in pattern else 10
    data.labelled(*map(pattern.format, range(count)))
    assert "They show" not in data.init()
    assert len(data.listed("valid")) == count // 5


def test_a_stated_split_loses_the_training_copies_of_its_validation_images(data):
    data.labelled("train/a_jpg.rf.111111", "train/b_jpg.rf.222222", "train/c", "valid/a_jpg.rf.333333", "valid/d")
    shutil.copy(data.root / "valid/d.ppm", data.root / "train/c.ppm")
    assert "copies of validation images (2); left out" in data.init()
    assert data.split() == (["train/b_jpg.rf.222222"], ["valid/a_jpg.rf.333333", "valid/d"])


@pytest.mark.parametrize("annotated", [False, True])
def test_a_copy_belongs_to_the_original_in_its_own_folder(data, annotated):
    stems = ["train/1", "train/1_aug", "valid/1", "valid/1_flip"]
    (data.images if annotated else data.labelled)(*stems)
    for stem in stems * annotated:
        data.voc(stem)
    data.init()
    assert data.split() == (stems[:2], stems[2:])


def test_a_copy_without_labels_is_not_background(data):
    data.labelled("train/a", "valid/b")
    data.images("train/a_flip", "train/sky")
    assert "copies of labelled images that have no label file (1)" in data.init()
    assert data.listed("train") == ["train/a", "train/sky"]


@pytest.mark.parametrize(
    ("train", "valid"),
    [
        ("train", "validate"),
        ("train", "dev"),
        ("Training", "holdout"),
        ("trainset", "valset"),
        ("TrainImages", "ValidationImages"),
        ("obj_train_data", "obj_Validation_data"),
        ("cats_train", "cats_val"),
        ("train/test_tubes", "val/train_station"),
        ("train_test_split/train2017", "train_test_split/val2017"),
    ],
)
def test_folders_state_the_split(data, train, valid):
    data.labelled(f"{train}/a", f"{train}/b", f"{valid}/c", f"{valid}/d", "test/e")
    data.init()
    assert data.split() == ([f"{train}/a", f"{train}/b"], [f"{valid}/c", f"{valid}/d"])


def test_file_names_state_the_split(data):
    data.labelled("train_1", "val_1", "val_2")
    data.init()
    assert data.split() == (["train_1"], ["val_1", "val_2"])


@pytest.mark.parametrize("other", ["pruefung", "train_old"])
def test_no_folder_beside_train_is_merged_into_it(data, other):
    data.labelled("train/a", "train/b", f"{other}/c", "test/d")
    assert f"{other}/c.ppm" in data.init(status=1)
    data.labelled("val/e")
    assert "belong to no split (1); left out" in data.init()
    assert data.split() == (["train/a", "train/b"], ["val/e"])


@pytest.mark.parametrize("layout", ["txt", "coco"])
@pytest.mark.parametrize(
    ("lists", "line"),
    [
        (["train.txt", "validate.txt"], "images/{}.ppm"),
        (["2007_train.txt", "2007_test.txt"], "/other/machine/images/{}.ppm"),
        (["splits/cats_train_list.txt", "splits/cats_val_list.txt"], "{}.ppm"),
        (["ImageSets/Main/train.txt", "ImageSets/Main/val.txt"], "{}"),
        ([None, "val.txt"], "images/{}.ppm"),
    ],
)
def test_lists_state_the_split(data, layout, lists, line):
    stems = [f"images/{letter}.1" for letter in "abcd"]
    (data.labelled if layout == "txt" else data.images)(*stems)
    if layout == "coco":
        data.coco("boxes.json", stems)
    for name, letters in zip(lists, ("ab", "cd"), strict=True):
        if name:
            data.put(name, "".join(line.format(f"{letter}.1") + "\n" for letter in letters))
    data.init()
    assert data.split() == (stems[:2], stems[2:])


@pytest.mark.parametrize("held_out", ["list", "folder"])
@pytest.mark.parametrize(("file", "text"), [("obj.data", "train = train.txt"), ("data.yaml", "train: train.txt")])
def test_a_description_that_names_only_train_keeps_the_validation_set(data, held_out, file, text):
    valid = "val/c" if held_out == "folder" else "obj/c"
    data.labelled("obj/a", "obj/b", valid, "other/val/d")
    data.put(file, text)
    data.put("train.txt", "obj/a.ppm\nobj/b.ppm\n")
    if held_out == "list":
        data.put("Validation.txt", "data/obj/c.ppm\n")
    data.init(file=file)
    assert data.split() == (["obj/a", "obj/b"], [valid])


def test_the_subsets_of_cvats_yolo_export_are_kept(data):
    data.labelled("obj_Train_data/a", "obj_Validation_data/b")
    data.put("obj.data", "classes = 1\nTrain = data/Train.txt\nValidation = data/Validation.txt\n")
    data.put("Train.txt", "data/obj_Train_data/a.ppm\n")
    data.put("Validation.txt", "data/obj_Validation_data/b.ppm\n")
    data.init()
    assert data.split() == (["obj_Train_data/a"], ["obj_Validation_data/b"])


def test_lists_that_overlap_keep_the_validation_images_out_of_training(data):
    data.labelled("a", "b", "c")
    data.put("train.txt", "a.ppm\na.ppm\nb.ppm\nc.ppm\n")
    data.put("valid.txt", "./c.ppm\n")
    data.init()
    assert data.split() == (["a", "a", "b"], ["c"])


def test_the_same_folder_for_both_is_no_split(data):
    data.labelled(*(f"images/{letter}" for letter in "abcde"))
    data.put("data.yaml", "train: images\nval: images\nnames: [cat]\n")
    assert "1 of its 5 images were drawn" in data.init()
    assert sorted(sum(data.split(), [])) == [f"images/{letter}" for letter in "abcde"]


@pytest.mark.parametrize("layout", ["txt", "voc"])
def test_a_linked_folder_repeats_no_image(data, layout):
    stems = [f"day1/{letter}" for letter in "abcde"]
    (data.labelled if layout == "txt" else data.images)(*stems)
    for stem in stems * (layout == "voc"):
        data.voc(stem)
    (data.root / "latest").symlink_to("day1")
    data.init()
    assert sorted(sum(data.split(), [])) == stems


def test_of_two_paths_to_an_image_the_one_with_labels_counts(data):
    data.images(*(f"a_raw/{letter}" for letter in "abcde"))
    (data.root / "images").symlink_to("a_raw")
    for letter in "abcde":
        data.put(f"labels/{letter}.txt", LABEL)
    data.init()
    assert sorted(sum(data.split(), [])) == [f"images/{letter}" for letter in "abcde"]


def test_links_that_multiply_the_paths_cost_little(data):
    data.labelled("30/a", "30/b")
    for level in range(30):
        (data.root / str(level)).mkdir()
        for name in "xy":
            (data.root / f"{level}/{name}").symlink_to(f"../{level + 1}")
    data.init()
    assert sorted(name[-1] for name in sum(data.split(), [])) == ["a", "b"]


@pytest.mark.parametrize(
    ("image", "xml"), [("{}/img/1", "{}/ann/1"), ("JPEGImages/{}/1", "Annotations/{}/1"), ("{}/1", "{}/1")]
)
def test_frames_that_share_a_name_get_their_own_boxes(data, image, xml):
    clips = [f"clip{i}" for i in range(12)]
    for clip in clips:
        data.images(image.format(clip))
        data.voc(xml.format(clip), label=clip)
    data.init()
    links = data.out.glob("data/**/*.ppm")
    found = {link.readlink(): data.names()[int(link.with_suffix(".txt").read_text().split()[0])] for link in links}
    assert found == {data.root / f"{image.format(clip)}.ppm": clip for clip in clips}


STEMS = [f"images/{letter}" for letter in "abcdef"]


@pytest.mark.parametrize("description", [None, "train: images\nnames: [cat]\n"])
def test_the_jsons_beside_label_files_state_the_split(data, description):
    data.labelled(*STEMS)
    data.put(*(("data.yaml", description) if description else ("classes.txt", "cat\n")))
    data.coco("annotations/instances_train.json", "abc")
    data.coco("annotations/instances_val.json", "def")
    data.init()
    assert data.split() == (STEMS[:3], STEMS[3:])


@pytest.mark.parametrize("annotated", [False, True])
def test_tables_state_the_split(data, annotated):
    (data.images if annotated else data.labelled)(*STEMS)
    for stem in STEMS * annotated:
        data.voc(stem)
    for name, stems in ("train_labels", "abc"), ("test_labels", "def"), ("val_predictions", "a"):
        data.put(f"{name}.csv", "id,filename\n" + "".join(f'1,"{stem}.ppm"\n' for stem in stems))
    data.init()
    assert data.split() == (STEMS[:3], STEMS[3:])


def test_a_table_of_absent_test_images_holds_out_no_namesakes(data):
    data.labelled(*(f"train/{number}" for number in range(5)))
    data.put("test.csv", "0.ppm\n1.ppm\n2.ppm\n")
    assert "1 of its 5 images were drawn" in data.init()


def test_the_output_of_training_runs_is_no_part_of_the_data_set(data):
    data.labelled(*STEMS)
    data.images("runs/detect/train/train_batch0", "runs/val/exp2/val_batch0", "runs/detect/predict/a")
    data.put("runs/detect/predict/labels/a.txt", LABEL)
    assert "warning" not in data.init()
    assert sorted(sum(data.split(), [])) == STEMS


def test_a_repeated_validation_image_keeps_its_difficult_boxes_in_line(data):
    data.labelled(*STEMS)
    data.put("one.txt", "images/a.ppm\n")
    data.put("two.txt", "".join(f"{stem}.ppm\n" for stem in [*STEMS[1:], STEMS[1]]))
    data.put("hard.txt", "".join(f"hard/{stem}.ppm\n" for stem in "bcdefb"))
    data.put("obj.data", "classes=1\ntrain=one.txt\nvalid=two.txt\ndifficult=hard.txt\n")
    assert "valid.txt: 5 images" in data.init()
