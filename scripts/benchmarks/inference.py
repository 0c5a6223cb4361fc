"""The parts of scripts/bench.py about inference and about the CPU."""

import importlib
import statistics
import time
from pathlib import Path

from common.cfg_file import read_cfg

from benchmarks.inputs import resized
from benchmarks.run import Run, figure, find_row, json_rows, print_header, print_row, ratio
from benchmarks.setup import Bench
from benchmarks.training import FULL_RUN

CPU_ITERATIONS = 5


def camera_frame(bench: Bench) -> Path:
    return resized(bench.base.pictures.valid[0], bench.folder / "frame.png", 640, 480)


def inference(bench: Bench) -> None:
    cfg = bench.base.cfg
    print_header(f"Inference with {cfg.stem}", "what", "images", "ms", "PyTorch, ms", "vs PyTorch")
    weights = bench.args.weights or bench.runner.train(bench.base._replace(iterations=bench.scaled(FULL_RUN))).weights
    flags = ["-nogpu"] * ("-nogpu" in bench.runner.flags) + ["-benchmark_layers"] * bench.args.layers
    output = bench.runner.run_speed("inference", cfg, weights, camera_frame(bench), read_cfg(cfg)[0]["batch"], *flags)
    rows = json_rows(output)
    for mode, name in {"network": "the network alone", "pass": "with resizing and box decoding"}.items():
        for row in (row for row in rows if row["mode"] == mode):
            torch = bench.torch_ms(cfg, "infer", row["batch"])
            print_row(name, row["batch"], figure(row["ms"], 3), figure(torch, 3), ratio(torch, row["ms"]))
    detect = find_row(rows, mode="detect")
    print_row(f"640 x 480 on the host to {detect['boxes']} boxes after NMS", 1, figure(detect["ms"], 3), "-", "-")
    if bench.args.layers:
        print("\n```", *(line for line in output.splitlines() if not line.startswith("{")), "```", sep="\n")


def opencv_ms(run: Run, weights: Path, frame: Path, threads: int) -> float | None:
    """From the input tensor to the heads' outputs. None without an OpenCV that reads Darknet's files."""
    try:
        cv2 = importlib.import_module("cv2")
        read = cv2.dnn.readNetFromDarknet
    except (ImportError, AttributeError):
        return None
    cv2.setNumThreads(threads)
    net = read(str(run.cfg), str(weights))
    blob = cv2.dnn.blobFromImage(cv2.imread(str(frame)), 1 / 255, (run.shape.width, run.shape.height), swapRB=True)
    heads, seconds = net.getUnconnectedOutLayersNames(), []
    for _ in range(35):
        start = time.perf_counter()
        net.setInput(blob)
        net.forward(heads)
        seconds.append(time.perf_counter() - start)
    return 1e3 * statistics.median(seconds[5:])


def cpu(bench: Bench) -> None:
    [sgemm] = json_rows(bench.runner.run_speed("sgemm"))
    print_header(f"{bench.base.cfg.stem} on {sgemm['threads']} CPU threads", "what", "ours", "peer", "vs peer")
    settings = ("batch=16", "subdivisions=1")
    run = bench.runner.train(bench.base._replace(iterations=CPU_ITERATIONS, settings=settings, flags=("-nogpu",)))
    weights, frame = bench.args.weights or run.weights, camera_frame(bench)
    rows = json_rows(bench.runner.run_speed("inference", run.cfg, weights, frame, 1, "-nogpu"))
    gflops, peak = find_row(rows, mode="training")["flops"] * run.image_rate / 1e9, sgemm["gflops"]
    print_row(f"training at {settings[0]} and sgemm, GFLOP/s", figure(gflops, 1), figure(peak, 1), ratio(gflops, peak))
    ours, theirs = find_row(rows, mode="pass")["ms"], opencv_ms(run, weights, frame, sgemm["threads"])
    print_row("inference and OpenCV DNN, ms", figure(ours), figure(theirs), ratio(theirs, ours))
