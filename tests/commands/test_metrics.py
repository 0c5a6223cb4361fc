"""`map -coco` against pycocotools on the results of `valid`, and the best threshold against `map` itself."""

import json
import random
import re

import pytest
from PIL import Image

MODEL = ("obj.data", "net.cfg", "net.weights")
TOLERANCE = 2e-4


def figures(text):
    return [float(value) for value in re.findall(r"\] = (\S+)", text)]


def without_figures(text):
    return re.findall(r"^( Average .*\] = )", text, re.M)


def assert_equals_pycocotools(printed, instances, results, capsys):
    coco, cocoeval = (pytest.importorskip(f"pycocotools.{name}") for name in ("coco", "cocoeval"))
    truths = coco.COCO(instances)
    oracle = cocoeval.COCOeval(truths, truths.loadRes(str(results)), "bbox")
    oracle.evaluate()
    oracle.accumulate()
    oracle.summarize()
    assert without_figures(printed) == without_figures(capsys.readouterr().out)
    assert figures(printed) == pytest.approx(list(oracle.stats), abs=TOLERANCE)


def write_pictures(folder, rng, sides):
    """Noise, in which the golden network finds over 100 boxes of a class. Returns the sizes by image id."""
    sizes = {number: (rng.randint(*sides), rng.randint(*sides)) for number in range(1, 7)}
    for number, size in sizes.items():
        Image.frombytes("RGB", (48, 48), rng.randbytes(48 * 48 * 3)).resize(size).save(folder / f"{number}.bmp")
    for name, prefix in (("list", ""), ("crowds", "crowd")):
        (folder / f"{name}.txt").write_text("".join(f"{prefix}{number}.bmp\n" for number in sizes))
    (folder / "obj.data").write_text("valid = list.txt\ndifficult = crowds.txt\neval = coco\n")
    cfg = folder / "net.cfg"
    cfg.write_text(cfg.read_text().replace("=32", "=128"))
    return sizes


def label_near(found, size, rng, crowd):
    x, y, w, h = found["bbox"]
    x, y = x + w * rng.uniform(0.4, 0.6), y + h * rng.uniform(0.4, 0.6)
    w, h = (side * rng.uniform(0.8, 3 if crowd else 1.2) for side in (w, h))
    line = f"{found['category_id'] - 1} {x / size[0]} {y / size[1]} {w / size[0]} {h / size[1]}\n"
    return line, found | {"bbox": [x - w / 2, y - h / 2, w, h], "area": w * h, "iscrowd": int(crowd)}


def write_labels(folder, rng, sizes, results):
    """Near some detections, so that there are hits at every IoU. The last class and the last image get none."""
    annotations = []
    for number, size in sizes.items():
        found = [row for row in results if row["image_id"] == number < len(sizes) and row["category_id"] < 3]
        found = sorted((row for row in found if min(row["bbox"][2:]) > 0), key=lambda row: -row["score"])
        for prefix, count in (("", rng.randint(1, 40)), ("crowd", rng.randint(0, 4))):
            rows = [found[int(len(found) * rng.random() ** 3)] for _ in range(count if found else 0)]
            labels = [label_near(row, size, rng, bool(prefix)) for row in rows]
            (folder / f"{prefix}{number}.txt").write_text("".join(line for line, _ in labels))
            annotations += [annotation for _, annotation in labels]
    instances = {
        "info": {},
        "images": [{"id": number} for number in sizes],
        "categories": [{"id": number} for number in (1, 2, 3)],
        "annotations": [annotation | {"id": number} for number, annotation in enumerate(annotations, 1)],
    }
    (folder / "instances.json").write_text(json.dumps(instances))


@pytest.mark.parametrize(("seed", "sides"), [(1, (200, 1500)), (2, (400, 1500)), (3, (60, 120))])
def test_coco_figures_on_random_cases(darknet, case, device, capsys, seed, sides):
    rng, results = random.Random(seed), case / "results/coco_results.json"
    sizes = write_pictures(case, rng, sides)
    darknet("detector", "valid", *MODEL, *device)
    write_labels(case, rng, sizes, json.loads(results.read_text()))
    printed = darknet("detector", "map", *MODEL, "-coco", *device).stdout
    assert figures(printed)[0] > 0.02
    assert (figures(printed)[5] == -1) == (seed == 3)
    assert_equals_pycocotools(printed, case / "instances.json", results, capsys)


def test_coco_figures_on_real_photos(darknet, shared, device, tmp_path, capsys):
    pytest.importorskip("pycocotools")
    folder = shared / "data/coco50"
    model = [folder / name for name in ("coco50.data", "yolo-fastest-1.1.cfg", "yolo-fastest-1.1.weights")]
    darknet("detector", "valid", *model, *device)
    printed = darknet("detector", "map", *model, "-coco", *device).stdout
    assert_equals_pycocotools(printed, folder / "instances.json", tmp_path / "results/coco_results.json", capsys)


def test_coco_figures_warn_of_flags_that_they_ignore(darknet, case):
    plain, flagged = (darknet("detector", "map", *MODEL, "-nogpu", "-coco", *more) for more in ([], ["-points", 11]))
    assert "no effect with -coco" in flagged.stderr
    assert "no effect" not in plain.stderr
    assert flagged.stdout == plain.stdout


def test_the_best_threshold_gives_the_f1_that_it_promises(darknet, case):
    def f1_at(threshold):
        text = darknet("detector", "map", *MODEL, "-nogpu", "-thresh", threshold).stdout
        hits, misses, lost = map(int, re.search(r"TP = (\d+), FP = (\d+), FN = (\d+)", text).groups())
        return 2 * hits / (2 * hits + misses + lost)

    text = darknet("detector", "map", *MODEL, "-nogpu").stdout
    best, threshold = map(float, re.search(r"The best F1 is (\S+), at -thresh (\S+)", text).groups())
    assert f1_at(threshold) == pytest.approx(best, abs=5e-5)
    assert all(f1_at(round(threshold + step, 2)) < best + 5e-5 for step in (-0.05, -0.01, 0.01, 0.05))
