"""`detector check` and `train -map` do not validate on copies of training images."""

import shutil

import pytest

COMMANDS = pytest.mark.parametrize("command", [["check"], ["train", "-nogpu", "-map"]], ids=["check", "train"])


def add_to_valid(project, line):
    with (project.folder / "valid.txt").open("a") as valid:
        valid.write(f"{line}\n")


@pytest.fixture
def leaky(project):
    """Three validation images are trained on: as the same file, with the same bytes, and augmented."""
    add_to_valid(project, "./train/007.png")
    shutil.copy(project.folder / "train/004.png", project.folder / "valid/001.png")
    for name in ("train", "valid"):
        for suffix in (".png", ".txt"):
            (project.folder / f"{name}/002{suffix}").rename(
                project.folder / f"{name}/x_jpg.rf.{len(name)}abcde{suffix}"
            )
        listing = project.folder / f"{name}.txt"
        listing.write_text(listing.read_text().replace("002", "x_jpg.rf.5abcde"))
    return project


@COMMANDS
def test_copies_in_both_lists_stop(leaky, command):
    stderr = leaky.run(*command, status=1).stderr
    assert "error: valid.txt: validation images that are trained on too (3)" in stderr
    assert "valid/001.png is a copy of train/004.png" in stderr
    assert "valid/x_jpg.rf.5abcde.png is a copy of train/x_jpg.rf.5abcde.png" in stderr


def test_skip_bad_validates_on_the_others(leaky):
    stdout = leaky.run("check", "-skip_bad").stdout
    assert "valid: 4 images" in stdout and "Images in both train and valid: 3\n" in stdout


def test_the_training_list_may_be_named_as_valid(project):
    project.data(valid="train.txt")
    assert "train and valid: 12, so mAP is a score on training images" in project.run("check").stdout


def test_a_linked_subfolder_of_a_listed_folder_repeats_no_image(project):
    (project.folder / "train/day").mkdir()
    for file in project.folder.glob("train/00*"):
        file.rename(project.folder / "train/day" / file.name)
    (project.folder / "train/again").symlink_to("day")
    project.data(train="train")
    assert project.run("check").stdout.startswith("train: 12 images")
