"""Running the programs that scripts/bench.py measures, and printing its tables."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from common.cfg_file import read_cfg, write_cfg
from common.labels import write_list

from benchmarks.inputs import Pictures, class_count, vary

ITERATION = re.compile(r"\s*(\d+): \S+, \S+ avg loss")
Log = list[tuple[float, str]]  # each line of the trainer's output, after the seconds from its start to its arrival
Row = dict[str, Any]  # a line of JSON


class Shape(NamedTuple):
    batch: int
    width: int
    height: int

    @property
    def pixels(self) -> int:
        return self.batch * self.width * self.height


class Timing(NamedTuple):
    seconds: float  # per iteration
    pixels: float  # per iteration

    @property
    def pixel_rate(self) -> float:
        return self.pixels / self.seconds


class Memory(NamedTuple):
    """In MiB. The GPU's is all that is in use on the card."""

    host: float
    gpu: float | None


class Job(NamedTuple):
    """One `darknet detector train`."""

    cfg: Path
    pictures: Pictures
    iterations: int
    settings: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    cache: str = ""  # engine choices are shared by the jobs with the same name here, or else with the same cfg
    stops: tuple[int, ...] = ()  # memory is read after these iterations, and the last of them ends the run


@dataclass
class Run:
    cfg: Path  # the copy that was trained
    shape: Shape
    log: Log = field(default_factory=list)
    memory: dict[int, Memory] = field(default_factory=dict)
    peak_host: float = 0  # MiB
    stderr: str = ""

    @property
    def first_line(self) -> float:
        return next(arrival for arrival, line in self.log if ITERATION.match(line))

    @property
    def timing(self) -> Timing:
        return measure(self.log, self.shape)

    @property
    def image_rate(self) -> float:
        return self.shape.batch / self.timing.seconds

    @property
    def weights(self) -> Path:
        return self.cfg.parent / "backup" / f"{self.cfg.stem}_final.weights"

    def numbers(self, pattern: str) -> list[float]:
        """What the pattern's group matches on stderr, where it must occur."""
        if not (found := re.findall(pattern, self.stderr)):
            raise RuntimeError(f"The trainer printed nothing like '{pattern}':\n{self.stderr[-2000:]}")
        return [float(number) for number in found]


def measure(log: Log, shape: Shape) -> Timing:
    arrivals, pixels = [], []
    for arrival, line in log:
        if size := re.match(r"\s*Resizing to (\d+) x (\d+)", line):
            shape = shape._replace(width=int(size[1]), height=int(size[2]))
        elif ITERATION.match(line):
            arrivals.append(arrival)
            pixels.append(shape.pixels)
    if len(arrivals) < 2:
        raise RuntimeError("The trainer logged fewer than two iterations.")
    warm_up = max(1, len(arrivals) // 5)
    count = len(arrivals) - warm_up
    return Timing((arrivals[-1] - arrivals[warm_up - 1]) / count, sum(pixels[warm_up:]) / count)


def query_gpu(question: str) -> str | None:
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--id=0", f"--query-gpu={question}", "--format=csv,noheader,nounits"]
    result = subprocess.run(query, capture_output=True, text=True, check=False)
    return result.stdout.strip() if result.returncode == 0 else None


def read_memory(pid: int) -> Memory:
    """The process stands still meanwhile, since nvidia-smi takes as long as many iterations."""
    os.kill(pid, signal.SIGSTOP)
    try:
        pages, gpu = int(Path(f"/proc/{pid}/statm").read_text().split()[1]), query_gpu("memory.used")
    finally:
        os.kill(pid, signal.SIGCONT)
    return Memory(pages * os.sysconf("SC_PAGE_SIZE") / 2**20, float(gpu) if gpu and gpu.isdigit() else None)


def write_inputs(job: Job, folder: Path) -> Run:
    sections = read_cfg(job.cfg)
    vary(sections, [f"max_batches={job.iterations}", *job.settings])
    write_cfg(folder / job.cfg.name, sections)
    write_list(folder / "train.txt", job.pictures.train)
    write_list(folder / "valid.txt", job.pictures.valid)
    (folder / "bench.names").write_text("".join(f"class{i}\n" for i in range(class_count(sections))))
    valid = "valid = valid.txt\n" if job.pictures.valid else ""
    (folder / "bench.data").write_text(f"train = train.txt\n{valid}names = bench.names\nbackup = backup\n")
    return Run(folder / job.cfg.name, Shape(*(int(sections[0][key]) for key in Shape._fields)))


def follow(trainer: "subprocess.Popen[str]", start: float, stops: Sequence[int], run: Run) -> bool:
    """Fills in the run until the trainer ends or reaches its last stop. False if it ended badly."""
    for line in trainer.stdout or ():
        run.log.append((time.perf_counter() - start, line))
        if (logged := ITERATION.match(line)) and (iteration := int(logged[1])) in stops:
            run.memory[iteration] = read_memory(trainer.pid)
            if iteration == stops[-1]:
                os.kill(trainer.pid, signal.SIGKILL)
                break
    _, status, usage = os.wait4(trainer.pid, 0)
    trainer.returncode = os.waitstatus_to_exitcode(status)
    run.peak_host = usage.ru_maxrss / 1024
    return stops[-1] in run.memory if stops else trainer.returncode == 0


def json_rows(text: str) -> list[Row]:
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def find_row(rows: Iterable[Row], **wanted: object) -> Row:
    """Empty if none has these values."""
    return next((row for row in rows if wanted.items() <= row.items()), {})


@dataclass
class Runner:
    darknet: Path
    speed: Path
    flags: list[str]
    folder: Path
    runs: dict[Job, Run] = field(default_factory=dict)

    def environment(self, cfg: Path, cache: str = "") -> dict[str, str]:
        return os.environ | {"XDG_CACHE_HOME": str(self.folder / "engines" / (cache or cfg.stem))}

    def train(self, job: Job) -> Run:
        """A job that several tables need is run once."""
        if job in self.runs:
            return self.runs[job]
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        run, errors = write_inputs(job, folder), folder / "stderr.txt"
        command = [str(self.darknet), "detector", "train", "bench.data", job.cfg.name, "-seed", "1"]
        command += [*job.flags, *(flag for flag in self.flags if flag != "-nogpu" or flag not in job.flags)]
        environment = self.environment(job.cfg, job.cache)
        start = time.perf_counter()
        with (
            errors.open("w") as stderr,
            subprocess.Popen(
                command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=stderr, text=True
            ) as trainer,
        ):
            ended_well = follow(trainer, start, job.stops, run)
        run.stderr = errors.read_text(errors="replace")
        if not ended_well:
            raise RuntimeError(f"{shlex.join(command)} ended with {trainer.returncode}:\n{run.stderr[-2000:]}")
        self.runs[job] = run
        return run

    def run_speed(self, *words: object) -> str:
        """The output of tests/bench/speed.cpp."""
        command = [str(word) for word in (self.speed, *words)]
        result = subprocess.run(command, env=self.environment(self.speed), capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise RuntimeError(f"{shlex.join(command)} ended with {result.returncode}:\n{result.stderr[-2000:]}")
        return result.stdout


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print_row("---", *["---:"] * (len(columns) - 1))


def figure(value: float | None, decimals: int = 2) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"


def ratio(value: float | None, base: float | None) -> str:
    return f"{value / base:.2f}x" if value and base else "-"
