"""The arithmetic of scripts/bench.py on a made-up log, and the whole script on the smallest network."""

import subprocess
import sys
from pathlib import Path

import bench
import pytest
from cfg_file import read_cfg, write_cfg

ROOT = Path(__file__).resolve().parents[2]
SHAPE = bench.Shape(batch=64, width=100, height=100)


def log_line(iteration):
    return f" {iteration}: 3.141593, 3.200000 avg loss, 0.001000 rate, 0.250000 seconds, 768 images\n"


def test_warm_up_is_left_out_and_resizing_counts_from_the_next_line():
    log = [(5.0, log_line(1)), (9.0, log_line(2)), (9.1, "Loaded: 0.1 seconds\n")]
    log += [(9 + 0.5 * (i - 2), log_line(i)) for i in range(3, 11)]
    log.insert(-2, (12.1, "Resizing to 300 x 100\n"))
    assert bench.measure(log, SHAPE) == pytest.approx((5.0, 0.5, SHAPE.pixels * (6 + 2 * 3) / 8))


def test_the_ratio_compares_pixels_per_second():
    timing = bench.Timing(first_line=1, seconds=0.008, pixels=2 * SHAPE.pixels)
    cells = bench.figures(timing, SHAPE, {"compiled": 6, "floor": 2})
    assert cells == ["1.00", "8.00", "8000", "160.0", "6.00", "2.00", "1.50x"]


def test_a_setting_goes_to_the_sections_that_read_it():
    sections = [{"type": "net"}, {"type": "yolo"}, {"type": "route"}, {"type": "yolo", "random": "0"}]
    bench.vary(sections, ["mosaic=1", "random=1"])
    head = {"type": "yolo", "random": "1"}
    assert sections == [{"type": "net", "mosaic": "1"}, head, {"type": "route"}, head]


def test_the_trainer_announces_its_size(binary, tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / "shapes.py", tmp_path], check=True)
    sections = read_cfg(ROOT / "cfg" / "demo.cfg")
    bench.vary(sections, ["max_batches=3", "width=96", "height=96", "random=1"])
    write_cfg(tmp_path / "net.cfg", sections)
    timing = bench.time_training([str(binary), "detector", "train", "shapes.data", "net.cfg"], tmp_path, SHAPE)
    assert timing.pixels == SHAPE.batch * 160 * 160  # random=1 starts with its largest size


def test_each_variant_gets_a_row(binary, tmp_path):
    options = ["--darknet", binary, "--cfg", ROOT / "cfg" / "demo.cfg", "--iterations", "5", "--no-yardstick"]
    command = [sys.executable, bench.__file__, *options, "--set", "random=1"]
    table = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    plain, resized = (dict(zip(bench.COLUMNS, row[2:-2].split(" | "), strict=True)) for row in table[-2:])
    assert (plain["variant"], resized["variant"]) == ("as it is", "random=1")
    assert not list(tmp_path.iterdir())
