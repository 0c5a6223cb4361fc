#!/usr/bin/env python3
"""Times `darknet detector train` by the wall clock, beside compiled PyTorch and the hardware floor.

The real command runs on a shortened copy of each cfg, with loading, augmentation, logging and checkpoints. Its log
lines are timed as they arrive, and the first fifth of them is left out as warm-up. One program runs at a time.
"""

import argparse
import json
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import shapes
from cfg_file import Section, read_cfg, write_cfg
from labels import write_list
from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("DARKNET_SHARED", ROOT.parent / "shared"))
HEADS = ("yolo", "region", "Gaussian_yolo")
HEAD_KEYS = ("random", "jitter", "resize", "max", "iou_loss")
COLUMNS = ("cfg", "variant", "first line, s", "ms", "images/s", "Mpixels/s", "PyTorch, ms", "floor, ms", "vs PyTorch")


class Shape(NamedTuple):
    batch: int
    width: int
    height: int

    @property
    def pixels(self) -> int:
        return self.batch * self.width * self.height


class Timing(NamedTuple):
    first_line: float  # seconds from the start of the command
    seconds: float  # per iteration
    pixels: float  # per iteration


def measure(log: Iterable[tuple[float, str]], shape: Shape) -> Timing:
    """`log` has each line of the trainer's output, after the seconds from its start to the line's arrival."""
    arrivals, pixels = [], []
    for arrival, line in log:
        if size := re.match(r"\s*Resizing to (\d+) x (\d+)", line):
            shape = shape._replace(width=int(size[1]), height=int(size[2]))
        elif re.match(r"\s*\d+: \S+, \S+ avg loss", line):
            arrivals.append(arrival)
            pixels.append(shape.pixels)
    if len(arrivals) < 2:
        sys.exit("The trainer logged fewer than two iterations.")
    warm_up = max(1, len(arrivals) // 5)
    count = len(arrivals) - warm_up
    return Timing(arrivals[0], (arrivals[-1] - arrivals[warm_up - 1]) / count, sum(pixels[warm_up:]) / count)


def time_training(command: list[str], folder: Path, shape: Shape) -> Timing:
    errors = folder / "stderr.txt"
    start = time.perf_counter()
    with (
        errors.open("w") as stderr,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=stderr, text=True) as trainer,
    ):
        log = [(time.perf_counter() - start, line) for line in trainer.stdout or ()]
    if trainer.returncode != 0:
        sys.exit(f"{shlex.join(command)} failed:\n{errors.read_text()[-2000:]}")
    return measure(log, shape)


def time_yardstick(python: str, cfg: Path, batch: int) -> dict[str, float]:
    """Milliseconds by mode; none, and the reason on stderr, if PyTorch cannot run the cfg here."""
    script = ROOT / "scripts" / "torch_yardstick.py"
    command = [python, str(script), str(cfg), "--batch", str(batch), "--modes", "compiled"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print("No yardstick:", *result.stderr.splitlines()[-1:], file=sys.stderr)
        return {}
    rows = (json.loads(line) for line in result.stdout.splitlines() if line.startswith("{"))
    return {row["mode"]: row["ms"] for row in rows}


def vary(sections: list[Section], settings: list[str]) -> None:
    for setting in settings:
        key, value = setting.split("=", 1)
        for section in [s for s in sections if s["type"] in HEADS] if key in HEAD_KEYS else sections[:1]:
            section[key] = value


def locate(path: str, named_in: Path) -> Path:
    """As darknet does: from the working folder, else from the folder of the file that names it."""
    return (Path(path) if Path(path).exists() else named_in.parent / path).absolute()


def training_pictures(data: Path) -> list[Path]:
    entry = re.search(r"^\s*train\s*=(.*)", data.read_text(encoding="utf-8-sig"), re.MULTILINE)
    if not entry:
        sys.exit(f"{data} has no `train` entry.")
    listing = locate(entry[1].strip(), data)
    lines = listing.read_text(encoding="utf-8-sig").splitlines()
    return [locate(line.strip(), listing) for line in lines if line.strip()]


def generated_pictures(folder: Path) -> list[Path]:
    rng = random.Random(1)
    pictures = [folder / "pictures" / f"{i:03}.jpg" for i in range(256)]
    for picture in pictures:
        with Image.open(shapes.generate(rng, picture.with_suffix(".png"), 640, 480)) as image:
            image.save(picture, quality=90)
    return pictures


def card_name() -> str:
    if not shutil.which("nvidia-smi"):
        return "CPU"
    query = ["nvidia-smi", "--id=0", "--query-gpu=name", "--format=csv,noheader"]
    result = subprocess.run(query, capture_output=True, text=True, check=False)
    return result.stdout.strip() if result.returncode == 0 else "CPU"


def figures(timing: Timing, shape: Shape, yardstick: dict[str, float]) -> list[str]:
    """The ratio compares pixels per second, which also holds when random=1 varies the size."""
    rate = timing.pixels / timing.seconds
    ours = [timing.first_line, timing.seconds * 1e3]
    cells = [*(f"{value:.2f}" for value in ours), f"{shape.batch / timing.seconds:.0f}", f"{rate / 1e6:.1f}"]
    if not yardstick:
        return [*cells, "-", "-", "-"]
    ratio = rate / (shape.pixels / yardstick["compiled"] * 1e3)
    return [*cells, f"{yardstick['compiled']:.2f}", f"{yardstick['floor']:.2f}", f"{ratio:.2f}x"]


def print_row(cells: Iterable[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def bench_cfg(cfg: Path, data: Path, args: argparse.Namespace) -> None:
    yardsticks: dict[Shape, dict[str, float]] = {}
    copy = data.parent / cfg.name
    variants: list[list[str]] = [[], *args.set]
    for settings in variants:
        sections = read_cfg(cfg)
        vary(sections, [f"max_batches={args.iterations}", *settings])
        write_cfg(copy, sections)
        shape = Shape(*(int(sections[0][key]) for key in Shape._fields))
        command = [str(args.darknet.absolute()), "detector", "train", str(data), str(copy), "-seed", "1"]
        timing = time_training(command + shlex.split(args.flags), data.parent, shape)
        if shape not in yardsticks:
            yardsticks[shape] = {} if args.no_yardstick else time_yardstick(args.torch_python, copy, shape.batch)
        print_row([cfg.stem, " ".join(settings) or "as it is", *figures(timing, shape, yardsticks[shape])])


def key_value(text: str) -> str:
    if "=" not in text:
        raise argparse.ArgumentTypeError(f"write {text} as key=value")
    return text


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--cfg", type=Path, nargs="+", help="default: ../shared/bench/*-bccd.cfg on its data, else yolov4-tiny")
    add("--data", type=Path, help="a .data file; default: that of the cfgs above, else generated JPEG pictures")
    add("--iterations", type=int, default=500, help="default: %(default)s")
    add("--set", type=key_value, nargs="+", action="append", default=[], metavar="KEY=VALUE", help="adds a variant")
    add("--flags", default="", help="more flags for darknet, as in --flags='-precision fp16'")
    add("--no-yardstick", action="store_true", help="leave PyTorch out")
    add("--darknet", type=Path, default=ROOT / "darknet", help="the binary")
    add("--torch-python", default=sys.executable, help="a Python that has PyTorch")
    args = parser.parse_args()
    bccd = SHARED / "data" / "bccd" / "bccd.data"
    if not args.cfg and bccd.exists():
        args.cfg, args.data = sorted(SHARED.glob("bench/*-bccd.cfg")), args.data or bccd
    args.cfg = args.cfg or [ROOT / "cfg" / "yolov4-tiny.cfg"]
    return args


def main() -> None:
    args = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="darknet-bench-") as name:
        folder = Path(name)
        write_list(folder / "train.txt", training_pictures(args.data) if args.data else generated_pictures(folder))
        (folder / "backup").mkdir()
        data = folder / "bench.data"
        data.write_text("train = train.txt\nbackup = backup\n")
        device = "CPU" if "-nogpu" in args.flags else card_name()
        print(f"Training on {device}, {os.cpu_count()} cores, {args.iterations} iterations {args.flags}".strip() + "\n")
        print_row(COLUMNS)
        print_row(["---", "---"] + ["---:"] * (len(COLUMNS) - 2))
        for cfg in args.cfg:
            bench_cfg(cfg, data, args)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(str(error))
