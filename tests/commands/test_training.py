"""`detector train` from start to end: what it learns, prints and saves."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from training import BODY, conv, head, log_lines, scores, section, seen

ROOT = Path(__file__).resolve().parents[2]
HEADER = 20  # bytes of a .weights file


def values(weights):
    return np.frombuffer(weights, "<f4", offset=HEADER)


def test_training_learns_to_tell_shapes_apart(project, hardware):
    project.pictures("train", 200, side=64)
    project.pictures("valid", 40, side=64)
    layers = conv(16, stride=2) + conv(32, stride=2) + conv(32) + conv(32) + head(anchors="10,10, 16,16")
    schedule = {"learning_rate": 0.004, "burn_in": 50, "policy": "steps", "steps": 500, "scales": 0.1}
    project.cfg(layers, 600, width=48, height=48, batch=8, hue=0.5, **schedule)
    done = project.train(*hardware, "-map", "-mAP_epochs", 1000)
    lines = log_lines(done.stdout)
    assert lines[-1].average < lines[0].average / 20
    assert scores(done.stdout)[-1] > 0.7


def test_the_log_has_darknets_lines(project):
    project.cfg(max_batches=6, burn_in=4, power=2)
    done = project.train("-nogpu")
    lines = log_lines(done.stdout)
    assert [(line.iteration, line.images) for line in lines] == [(k, 4 * k) for k in range(1, 7)]
    assert [line.rate for line in lines] == pytest.approx([0.001 * min(k / 4, 1) ** 2 for k in range(1, 7)], abs=1e-6)
    assert lines[0].average == lines[0].loss
    for before, line in zip(lines, lines[1:], strict=False):
        assert line.average == pytest.approx(0.9 * before.average + 0.1 * line.loss, rel=1e-5)
    assert len(re.findall(r"^Loaded: \d+\.\d{6} seconds$", done.stdout, re.M)) == 6
    assert len(re.findall(r"^Region 3 Avg \(IOU: 0\.\d{6}\), count: \d+, ", done.stderr, re.M)) == 6


def test_checkpoints_have_darknets_names(project):
    project.cfg(max_batches=1001, batch=2, width=8, height=8)
    project.train("-nogpu")
    assert project.tags() == {"1000", "last", "final"}
    assert project.weights("last") == project.weights("final")
    assert [seen(project.weights(tag)) for tag in ("1000", "final")] == [2000, 2002]


def test_the_data_file_sets_the_intervals(project):
    project.data(saveweights=4, savelast=3)
    done = project.train("-nogpu")
    assert project.tags() == {"4", "8", "last", "final"}
    assert done.stderr.count("Saved weights to backup/net_last.weights") == 6  # after 3, 4, 6, 8, 9 and 10


def test_weights_go_on_from_their_iteration_unless_cleared(project):
    (project.folder / "start.weights").write_bytes(project.trained("-nogpu"))
    project.cfg(max_batches=12)
    assert [line.iteration for line in log_lines(project.train("start.weights", "-nogpu").stdout)] == [11, 12]
    cleared = log_lines(project.train("start.weights", "-nogpu", "-clear").stdout)
    assert [line.iteration for line in cleared] == list(range(1, 13))
    assert cleared[0].loss < log_lines(project.train("-nogpu").stdout)[0].loss


def test_partial_weights_fill_the_first_layers(project, darknet):
    project.train("-nogpu")
    darknet("partial", "net.cfg", "backup/net_final.weights", "net.conv.1", 1)
    first = values((project.folder / "net.conv.1").read_bytes())
    project.cfg(max_batches=1, learning_rate=0)
    fresh = values(project.trained("-nogpu", seed=2))
    assert "net.conv.1 holds layers 0 to 0" in project.train("net.conv.1", "-nogpu", seed=2).stderr
    mixed, filters, last = values(project.weights()), slice(4 * 8, len(first)), slice(-16 * 16, None)
    assert (mixed[filters] == first[filters]).all() and (mixed[filters] != fresh[filters]).all()
    assert (mixed[last] == fresh[last]).all()


def test_map_keeps_the_weights_with_the_best_score(project, device):
    project.data(saveweights=100)
    project.cfg(max_batches=350, learning_rate=0.004, burn_in=20, policy="steps", steps=348, scales=100)
    found = scores(project.train(*device, "-map", "-mAP_epochs", 1).stdout)
    assert len(found) == 4 and found[-1] < max(found)
    assert project.weights("best") == project.weights(100 * (found.index(max(found)) + 1))
    scored = project.run("map", "backup/net_best.weights", *device).stdout
    assert f"(mAP@0.50) = {max(found):f}," in scored


def test_random_changes_the_size_under_mosaic(project, hardware):
    project.cfg(BODY + head(random=1), 160, width=64, height=64, mosaic=1)
    done = project.train(*hardware)
    sizes = re.findall(r"^Resizing to (\d+) x \1\nLoaded.*\n (\d+):", done.stdout, re.M)
    assert sizes[0] == ("128", "1") and sizes[-1][0] == "128" and int(sizes[-1][1]) <= 61
    assert {size for size, _ in sizes} == {"64", "96", "128"}
    assert all(int(iteration) % 10 == 1 for _, iteration in sizes)
    lines = log_lines(done.stdout)
    assert lines[-1].average < lines[0].average / 10


def test_subdivisions_matter_to_batch_norm_alone(project, device):
    def trained(layers, subdivisions):
        project.cfg(layers + head(), 3, batch=8, subdivisions=subdivisions)
        return values(project.trained(*device))

    plain = BODY.replace("batch_normalize=1\n", "")
    assert trained(plain, 4) == pytest.approx(trained(plain, 1), abs=1e-5)
    assert trained(BODY, 4) != pytest.approx(trained(BODY, 1), abs=1e-3)


def test_a_seed_gives_the_same_bytes_whatever_the_threads_and_the_cache(project, hardware):
    project.pictures("train", 60, side=128)  # reduced to twice the network's side, 1 MiB holds some of them
    project.cfg(max_batches=20, width=64, height=64, subdivisions=2, mosaic=1, hue=0.1, saturation=1.5)
    first = project.trained(*hardware)
    assert "all decoded as needed" in project.train(*hardware, "-threads", 5, "-cache", 0).stderr
    assert project.weights() == first
    assert project.trained(*hardware, "-threads", 1, "-cache", 2) == first


def test_another_seed_gives_other_weights(project):
    assert project.trained("-nogpu", seed=1) != project.trained("-nogpu", seed=2)


def test_benchmark_layers_lists_each_layer_and_saves_nothing(project):
    layers, kernels = project.train("-nogpu", "-benchmark_layers").stdout.split("\nkernel ")
    rows = re.findall(r"^ *(\d+) (\w+) +\d+ x +\d+ x +\d+ +\d+\.\d+ +\d+\.\d+  \w", layers, re.M)
    kinds = re.findall(r"^\[(\w+)\]", BODY + head(), re.M)
    assert rows == [(str(i), kind) for i, kind in enumerate(kinds)]
    assert kernels.splitlines()[-1].startswith("total ")
    assert not project.backup.exists()


def test_voc_says_how_to_get_its_data(darknet, tmp_path):
    for name in ("cfg/voc.data", "cfg/tiny-yolo-voc.cfg", "data/voc.names"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    done = darknet("detector", "train", "cfg/voc.data", "cfg/tiny-yolo-voc.cfg", "-nogpu", status=1)
    assert "data/voc/train.txt" in done.stderr and "run scripts/get_voc.sh" in done.stderr


POOL = section("maxpool", size=2, stride=2)
YOLO_NET = (
    conv(16, stride=2, activation="mish")
    + conv(16)
    + section("route", layers=-1, groups=2, group_id=1)
    + conv(16, activation="mish")
    + section("shortcut", **{"from": 1}, activation="linear")
    + POOL
    + conv(24)
    + POOL
    + conv(24)
    + head(mask=1, anchors="12,12, 20,20", scale_x_y=1.05)
    + section("route", layers=8)
    + section("upsample", stride=2)
    + section("route", layers="-1,6")
    + conv(16)
    + head(mask=0, anchors="12,12, 20,20")
)
REGION_NET = (
    conv(8)
    + POOL
    + conv(16, stride=2)
    + conv(24, stride=2)
    + section("route", layers=2)
    + section("reorg", stride=2)
    + section("route", layers="-1,3")
    + conv(32)
    + head("region", classes=3, num=2, anchors="1.5,1.5, 2.5,2.5", softmax=1, bias_match=1, object_scale=5)
)


def opencv_objects(cv2, folder, picture, thresh):
    """Rows of class, box and score, after non-maximum suppression as Darknet does it."""
    cfg = (folder / "net.cfg").read_text()
    (folder / "opencv.cfg").write_text(cfg.replace("[yolo]\n", "[yolo]\nnms_threshold=0\nthresh=0\n"))
    net = cv2.dnn.readNetFromDarknet(str(folder / "opencv.cfg"), str(folder / "backup/net_final.weights"))
    net.setInput(cv2.dnn.blobFromImage(cv2.imread(str(folder / picture)), 1 / 255, swapRB=True))
    slots = np.concatenate(net.forward(net.getUnconnectedOutLayersNames())).astype(float)
    if "[region]" in cfg:  # whose scores OpenCV always suppresses at 0.4, so they are taken from the layer before
        odds = np.exp(net.forward(net.getLayerNames()[-2]).reshape(slots.shape)[:, 5:])
        slots[:, 5:] = slots[:, 4:5] * odds / odds.sum(axis=1, keepdims=True)
    corners = np.hstack([slots[:, :2] - slots[:, 2:4] / 2, slots[:, 2:4]])
    kept = [(c, i) for c in range(3) for i in cv2.dnn.NMSBoxes(corners, slots[:, 5 + c], thresh, 0.45)]
    return [[c, *slots[i, :4], slots[i, 5 + c]] for c, i in kept]


@pytest.mark.parametrize("layers", [YOLO_NET, REGION_NET], ids=["yolo", "region"])
def test_opencv_finds_the_same_objects_with_our_weights(project, device, opencv, layers):
    project.pictures("valid", 4, side=64)  # the network's size, so that neither side resizes
    project.cfg(layers, 250, width=64, height=64, learning_rate=0.002, burn_in=20)
    project.train(*device)
    pictures = (project.folder / "valid.txt").read_text()
    project.run("test", "backup/net_final.weights", *device, "-thresh", 0.05, "-out", "out.json", stdin=pictures)
    ours, theirs = [], []
    for frame in json.loads((project.folder / "out.json").read_text()):
        ours += sorted([o["class_id"], *o["relative_coordinates"].values(), o["confidence"]] for o in frame["objects"])
        theirs += sorted(opencv_objects(opencv, project.folder, frame["filename"], 0.05))
    assert len(ours) >= 8
    np.testing.assert_allclose(ours, theirs, atol=5e-4)


def test_show_imgs_saves_the_first_pictures_with_their_boxes_and_changes_nothing(project, hardware):
    image = pytest.importorskip("PIL.Image")
    project.pictures("train", 1, side=96)
    (project.folder / "train/000.txt").write_text("0 .75 .75 .4 .4")
    project.cfg(conv(8, stride=8) + head(jitter=0), 30, width=96, height=96, flip=0, gaussian_noise=40)
    assert project.trained(*hardware, "-show_imgs") == project.trained(*hardware)
    paths = sorted(project.folder.glob("aug_*.jpg"))
    assert [path.name for path in paths] == [f"aug_{i:03}.jpg" for i in range(100)]
    original = np.asarray(image.open(project.folder / "train/000.png"), float)
    changes = np.abs(np.array([np.asarray(image.open(path)) for path in paths]) - original).mean(axis=3)
    clean = changes[:, :30].mean(axis=(1, 2)) < 5
    assert 30 <= clean.sum() <= 70 and (changes[~clean, :30].mean(axis=(1, 2)) > 15).all()
    assert (changes[clean, 88:93, 55:90].max(axis=1).mean(axis=1) > 40).all(), "the box's lower edge"
