#!/usr/bin/env python3
"""Trains the cfg of `detector init` with each CHANGE, and scores it on training images that are held out.

A CHANGE is words such as "zoom=2 yolo.anchor_ratio= -model=yolov4-tiny": keys of [net], keys of each [yolo], and flags
of `init`. An empty value removes the key, and one that ends in % is that share of max_batches. "" changes nothing.
The data set's validation images are not scored, so they stay a fair test of what is chosen: --final is that test.
"""

import argparse
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common.cfg_file import Section, read_cfg, write_cfg
from common.data_file import filled_lines

HELD_OUT = 5  # one image in so many
COLUMNS = ("mAP@0.50", "AP50", "AP50-95", "seconds")


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    return done.stdout


def change_keys(sections: list[Section], changes: dict[str, str]) -> None:
    iterations = int(changes.get("max_batches", sections[0]["max_batches"]))
    for name, value in changes.items():
        kind, _, key = name.rpartition(".")
        for section in (s for s in sections if s["type"] == (kind or "net")):
            if value:
                section[key] = re.sub(r"([\d.]+)%", lambda share: str(round(float(share[1]) * iterations / 100)), value)
            else:
                section.pop(key, None)


def hold_out(out: Path) -> None:
    images = sorted(filled_lines(out / "train.txt"))
    random.Random(0).shuffle(images)
    cut = len(images) // HELD_OUT
    (out / "valid.txt").write_text("\n".join(images[:cut]) + "\n")
    (out / "train.txt").write_text("\n".join(images[cut:]) + "\n")


def score(darknet: Path, dataset: Path, change: str, seed: int, final: bool) -> tuple[float, ...]:
    """The COLUMNS of one run, with scores in percent."""
    words = dict(word.split("=", 1) for word in change.split())
    flags = [word for name, value in words.items() if name.startswith("-") for word in (name, value)]
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        data, cfg, weights = out / "model.data", out / "model.cfg", out / "backup/model_final.weights"
        run(darknet, "detector", "init", dataset, out, *flags)
        if not final:
            hold_out(out)
        sections = read_cfg(cfg)
        change_keys(sections, {name: value for name, value in words.items() if not name.startswith("-")})
        write_cfg(cfg, sections)
        start = time.perf_counter()
        run(darknet, "detector", "train", data, cfg, "-seed", str(seed), *(["-map"] if final else []))
        seconds = time.perf_counter() - start
        plain = run(darknet, "detector", "map", data, cfg, weights)
        coco = run(darknet, "detector", "map", data, cfg, weights, "-coco")
    mean = re.findall(r"\(mAP@0.50\) = (\S+),", plain)[0]
    overall, at_half = re.findall(r"\] = (\S+)", coco)[:2]
    return 100 * float(mean), 100 * float(at_half), 100 * float(overall), seconds


def summary(values: tuple[float, ...]) -> str:
    return f"{statistics.mean(values):.1f} ({', '.join(f'{value:.1f}' for value in values)})"


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("changes", nargs="+", metavar="CHANGE", help="put -- before them if one starts with a dash")
    parser.add_argument("--base", default="", metavar="CHANGE", help="applied before each")
    parser.add_argument("--seeds", type=int, default=3, help="runs of each, with seeds from 1")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time, which slow each other")
    parser.add_argument("--final", action="store_true", help="hold nothing out, add -map, score the validation images")
    parser.add_argument("--darknet", type=Path, default=Path(__file__).resolve().parents[1] / "darknet")
    options = parser.parse_args()
    darknet, base, seeds, status = options.darknet.resolve(), options.base, range(1, options.seeds + 1), 0
    print(row("change", *COLUMNS), row("---", *("---" for _ in COLUMNS)), sep="\n")
    with ThreadPoolExecutor(options.jobs) as pool:
        runs = [
            [pool.submit(score, darknet, options.dataset, f"{base} {change}", seed, options.final) for seed in seeds]
            for change in options.changes
        ]
        for change, results in zip(options.changes, runs, strict=True):
            try:
                columns = zip(*(result.result() for result in results), strict=True)
                print(row(change or "none", *map(summary, columns)), flush=True)
            except RuntimeError as error:
                print(f"{change}: {error}", file=sys.stderr, flush=True)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
