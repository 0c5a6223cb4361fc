#!/usr/bin/env python3
"""Trains the cfg of `detector init` with each CHANGE, and scores it on training images that are held out.

A CHANGE is words such as "zoom=2 yolo.anchor_ratio= -model=yolov4-tiny": keys of [net], keys of each [yolo], and flags
of `init`. An empty value removes the key, and one that ends in % is that share of max_batches. "" changes nothing.
The data set's validation images are never read, so they stay a fair test of what is chosen.
"""

import argparse
import random
import re
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cfg_file import Section, read_cfg, write_cfg
from data_file import filled_lines

HELD_OUT = 5  # one image in so many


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


def score(darknet: Path, dataset: Path, change: str, seed: int) -> tuple[float, float]:
    """AP50 and AP50-95, in percent."""
    words = dict(word.split("=", 1) for word in change.split())
    flags = [word for name, value in words.items() if name.startswith("-") for word in (name, value)]
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        data, cfg = out / "model.data", out / "model.cfg"
        run(darknet, "detector", "init", dataset, out, *flags)
        hold_out(out)
        sections = read_cfg(cfg)
        change_keys(sections, {name: value for name, value in words.items() if not name.startswith("-")})
        write_cfg(cfg, sections)
        run(darknet, "detector", "train", data, cfg, "-seed", str(seed))
        table = run(darknet, "detector", "map", data, cfg, out / "backup/model_final.weights", "-coco")
    overall, at_half = re.findall(r"\] = (\S+)", table)[:2]
    return 100 * float(at_half), 100 * float(overall)


def summary(values: tuple[float, ...]) -> str:
    return f"{statistics.mean(values):.1f} ({', '.join(f'{value:.1f}' for value in values)})"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("changes", nargs="+", metavar="CHANGE", help="put -- before them if one starts with a dash")
    parser.add_argument("--base", default="", metavar="CHANGE", help="applied before each")
    parser.add_argument("--seeds", type=int, default=3, help="runs of each, with seeds from 1")
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time")
    parser.add_argument("--darknet", type=Path, default=Path(__file__).resolve().parents[1] / "darknet")
    options = parser.parse_args()
    darknet, seeds, status = options.darknet.resolve(), range(1, options.seeds + 1), 0
    print("| change | AP50 | AP50-95 |\n|---|---|---|")
    with ThreadPoolExecutor(options.jobs) as pool:
        runs = [
            [pool.submit(score, darknet, options.dataset, f"{options.base} {change}", seed) for seed in seeds]
            for change in options.changes
        ]
        for change, results in zip(options.changes, runs, strict=True):
            try:
                at_half, overall = zip(*(result.result() for result in results), strict=True)
                print(f"| {change or 'none'} | {summary(at_half)} | {summary(overall)} |", flush=True)
            except RuntimeError as error:
                print(f"{change}: {error}", file=sys.stderr, flush=True)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
