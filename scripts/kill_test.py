#!/usr/bin/env python3
"""kill_test.py DARKNET [KILLS]: kills a CPU run at random moments, and resumes it each time.

Every checkpoint that a kill leaves must equal the uninterrupted run's of that iteration and have a matching state, and
the run must end with the same weights. It saves after every iteration, so that most kills fall into a save.
"""

import os
import random
import shutil
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from collections import Counter
from pathlib import Path

from common.labels import write_list
from shapes import generate

BATCH = 4
ITERATIONS_PER_KILL = 6
CFG = """[net]
width=32
height=32
channels=3
batch={batch}
subdivisions=2
mosaic=1
max_batches={iterations}
[convolutional]
filters=16
size=3
stride=4
pad=1
batch_normalize=1
activation=leaky
[convolutional]
filters=8
activation=linear
[yolo]
classes=3
anchors=9,9
random=1
"""


def write_project(folder: Path, iterations: int) -> None:
    rng = random.Random(1)
    write_list(folder / "train.txt", [generate(rng, folder / f"pictures/{i}.png", 48, 48) for i in range(12)])
    (folder / "net.cfg").write_text(CFG.format(batch=BATCH, iterations=iterations))
    lists = "train = train.txt\nvalid = train.txt\n"
    (folder / "whole.data").write_text(f"{lists}backup = whole\nsaveweights = 1\n")
    (folder / "killed.data").write_text(f"{lists}backup = killed\nsaveweights = 5\nsavelast = 1\n")


def start(darknet: Path, folder: Path, name: str) -> subprocess.Popen[bytes]:
    last = folder / name / "net_last.weights"
    command = [darknet, "detector", "train", f"{name}.data", "net.cfg", "-nogpu", "-map", "-mAP_epochs", "1"]
    with (folder / "stderr.log").open("w") as log:
        # A resume is not told the seed: it must find that in the state.
        words = [*command, last] if last.exists() else [*command, "-seed", "1"]
        return subprocess.Popen([str(word) for word in words], cwd=folder, stdout=subprocess.PIPE, stderr=log)


def run_to_the_end(darknet: Path, folder: Path, name: str) -> None:
    with start(darknet, folder, name) as run:
        run.communicate()
    if run.returncode != 0:
        sys.exit((folder / "stderr.log").read_text())


def belongs(state: Path, weights: bytes) -> bool:
    data = state.read_bytes() if state.exists() else b""
    whole = data[-4:] == struct.pack("<I", zlib.crc32(data[:-4]))
    return whole and data[12:16] == struct.pack("<I", zlib.crc32(weights))


def check_checkpoints(folder: Path) -> None:
    for path in (folder / "killed").glob("*.weights"):
        weights = path.read_bytes()
        iteration = struct.unpack_from("<Q", weights, 12)[0] // BATCH
        if weights != (folder / f"whole/net_{iteration}.weights").read_bytes():
            sys.exit(f"{path.name} differs from the uninterrupted run's weights of iteration {iteration}")
        if not any(belongs(path.with_suffix(ending), weights) for ending in (".state", ".state.next")):
            sys.exit(f"{path.name} has no matching state")


def moment(backup: Path) -> str:
    aside = [name for name in os.listdir(backup) if ".next" in name]
    if len(aside) == 1 and aside[0].endswith(".state.next"):
        return "between the two renames"
    return "during a save" if aside else "outside a save"


def kill_repeatedly(darknet: Path, folder: Path, kills: int) -> Counter[str]:
    """Kills one run until it is through, and then the next, until there have been enough kills."""
    rng, moments = random.Random(2), Counter[str]()
    while moments.total() < kills:
        with start(darknet, folder, "killed") as run:
            assert run.stdout
            for _ in range(rng.randrange(1, 8)):
                run.stdout.readline()
            time.sleep(rng.uniform(0, 0.005))
            run.kill()
        if run.returncode > 0:
            sys.exit((folder / "stderr.log").read_text())
        check_checkpoints(folder)
        if run.returncode == 0:
            check_the_end(folder)
            shutil.rmtree(folder / "killed")
        elif (folder / "killed").exists():
            moments[moment(folder / "killed")] += 1
    return moments


def check_the_end(folder: Path) -> None:
    for name in ("net_final.weights", "net_best.weights"):
        if (folder / "killed" / name).read_bytes() != (folder / "whole" / name).read_bytes():
            sys.exit(f"{name} differs from the uninterrupted run's")


def main() -> None:
    darknet, kills = Path(sys.argv[1]).absolute(), int(sys.argv[2]) if len(sys.argv) > 2 else 200
    with tempfile.TemporaryDirectory(prefix="darknet-kill-") as name:
        folder = Path(name)
        write_project(folder, kills * ITERATIONS_PER_KILL)
        run_to_the_end(darknet, folder, "whole")
        moments = kill_repeatedly(darknet, folder, kills)
        run_to_the_end(darknet, folder, "killed")
        check_checkpoints(folder)
        check_the_end(folder)
    counts = ", ".join(f"{count} {when}" for when, count in moments.most_common())
    print(f"{kills} kills ({counts}): every checkpoint was whole, and the weights ended the same")


if __name__ == "__main__":
    main()
