"""What the parts of scripts/bench.py share: the cfgs and pictures to use, and PyTorch's times."""

import argparse
import functools
import os
import shlex
import subprocess
import sys
from pathlib import Path

from common.cfg_file import read_cfg

from benchmarks.inputs import generated_pictures, read_pictures
from benchmarks.run import Job, Row, Runner, find_row, json_rows

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("DARKNET_SHARED", ROOT.parent / "shared"))
BCCD = SHARED / "data" / "bccd" / "bccd.data"


class Bench:
    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args = args
        self.folder = folder
        self.runner = Runner(args.darknet.absolute(), args.speed.absolute(), shlex.split(args.flags), folder)
        self.uses_shared = not args.cfg and BCCD.exists()
        usual = sorted(SHARED.glob("bench/*-bccd.cfg")) if self.uses_shared else [ROOT / "cfg" / "yolov4-tiny.cfg"]
        self.cfgs: list[Path] = args.cfg or usual
        data = args.data or (BCCD if self.uses_shared else None)
        pictures = read_pictures(data) if data else generated_pictures(folder / "generated", self.scaled(256))
        subject = next((cfg for cfg in self.cfgs if cfg.stem.startswith("yolov4-tiny")), self.cfgs[0])
        self.base = Job(subject, pictures, self.scaled(args.iterations))

    def scaled(self, count: int) -> int:
        return max(2, round(count * float(self.args.scale)))

    def run_yardstick(self, cfg: Path) -> str:
        """Its output is cut short, with the reason on stderr, if PyTorch cannot run the cfg here."""
        modes = "compiled,infer" if cfg == self.base.cfg else "compiled"
        command = [self.args.torch_python, ROOT / "scripts" / "torch_yardstick.py", cfg, "--modes", modes]
        command += ["--batch", read_cfg(cfg)[0]["batch"]]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(f"No yardstick for {cfg.name}:", *result.stderr.splitlines()[-1:], file=sys.stderr)
        return result.stdout

    @functools.cached_property
    def yardstick(self) -> list[Row]:
        file: Path = self.args.yardstick_json or self.folder / "yardstick.json"
        if self.args.no_yardstick:
            return []
        if file.exists():
            return json_rows(file.read_text())
        text = ""
        for cfg in self.cfgs:
            text += self.run_yardstick(cfg)
            if find_row(json_rows(text), mode="compiled"):  # a machine without PyTorch leaves no file
                file.write_text(text)
        return json_rows(text)

    def torch_ms(self, cfg: Path, mode: str, batch: int) -> float | None:
        size = int(read_cfg(cfg)[0]["width"])
        return find_row(self.yardstick, cfg=cfg.name, size=size, mode=mode, batch=batch).get("ms")
