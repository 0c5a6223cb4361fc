"""What a run tells of itself: the live line, the CSV of metrics, chart.png and report.html."""

import base64
import csv
import fcntl
import io
import json
import os
import pty
import re
import shutil
import struct
import subprocess
import termios
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from training import log_lines, scores

FIXTURE = Path(__file__).resolve().parents[1] / "resume/net_metrics.csv"
FIXTURE_2 = FIXTURE.with_name("net_metrics_2.csv")
FIFTH = "backup/net_5.weights"
NAMES = ['=1+1 "a" <b>', "</svg><script>'&amp;", "猫 кот"]
LOSS_COLOUR, SCORE_COLOUR, GREY = (0x25, 0x63, 0xEB), (0xC2, 0x41, 0x0C), (0x94, 0xA3, 0xB8)


class Page(HTMLParser):
    """`elements` has a dict for each: its attributes, its `tag`, and the `text` up to its first child."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.open = [], False
        self.source = path.read_text(encoding="utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.elements.append(dict(attributes, tag=tag, text=""))
        self.open = True

    def handle_endtag(self, tag):
        self.open = False

    def handle_data(self, data):
        if self.open:
            self.elements[-1]["text"] += data

    def values(self, tag, key="text"):
        return [element.get(key) for element in self.elements if element["tag"] == tag]


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def metrics(project):
    """What does not depend on the clock."""
    return [row | {"seconds": None} for row in rows(project.backup / "net_metrics.csv")]


@pytest.fixture
def halfway(project):
    project.data(saveweights=5)
    project.train("-nogpu")
    return project


def test_the_csv_holds_what_the_log_says(project, hardware):
    project.cfg(max_batches=110, burn_in=20)
    stdout = project.train(*hardware, "-map", "-mAP_epochs", 1).stdout
    table = metrics(project)
    for row, line in zip(table, log_lines(stdout), strict=True):
        cells = [float(row[key]) for key in ("iteration", "loss", "average_loss", "rate", "images")]
        assert cells == pytest.approx(list(line), rel=1e-5, abs=1e-6)
    assert {row["iteration"]: float(row["score"]) for row in table if row["score"]} == dict(
        zip(("100", "110"), scores(stdout), strict=True)
    )
    assert "\r" not in stdout and "\x1b" not in stdout


def test_a_resume_carries_the_csv_on_and_keeps_the_other_course(halfway):
    whole, old = metrics(halfway), (halfway.backup / "net_metrics.csv").read_bytes()
    halfway.train(FIFTH, "-nogpu")
    assert metrics(halfway) == whole
    assert (halfway.backup / "net-old-1/net_metrics.csv").read_bytes() == old


def test_a_killed_run_has_the_rows_of_its_checkpoint(project):
    project.data(saveweights=5)
    project.cfg(max_batches=1000)
    with project.start("-nogpu") as run:
        run.reach(11)  # the save of iteration 10 has waited for that of 5
    assert len(metrics(project)) >= 5


def test_version_1_is_carried_on_and_its_scores_are_marked(halfway):
    path = halfway.backup / "net_metrics.csv"
    path.write_text(FIXTURE.read_text() + "1,7,2")
    done = halfway.train(FIFTH, "-nogpu", "-map")
    (score,) = scores(done.stdout)
    assert "warning" not in done.stderr and score < 0.125
    for old, new in zip(rows(FIXTURE)[:5], rows(path)[:5], strict=True):
        assert new == dict.fromkeys(new, "") | old | {
            "version": "2",
            "metric": "mAP over all classes" if old["score"] else "",
        }
    assert [row["iteration"] for row in rows(path)] == [str(i) for i in range(1, 11)]
    assert float(rows(path)[5]["seconds"]) >= 51.25 and rows(path)[5]["loss"] != "9"
    assert rows(path)[-1]["metric"] == "mAP@0.50"
    page = Page(halfway.backup / "report.html")
    assert f"best {100 * score:.2f}% at 10" in page.source and "Grey: mAP over all classes." in page.values("small")
    pixels = np.asarray(Image.open(halfway.backup / "chart.png"))
    grey, coloured = (np.nonzero((pixels == colour).all(2))[1] for colour in (GREY, SCORE_COLOUR))
    assert np.ptp(grey) > 200 and coloured.min() > grey.max() + 300


@pytest.mark.parametrize(("flags", "best"), [([], "best 25.00% at 5"), (["-iou_thresh", 0.75], "Grey: mAP@0.50.")])
def test_version_2_stays_readable_and_only_its_own_metric_counts(halfway, flags, best):
    path = halfway.backup / "net_metrics.csv"
    path.write_text(FIXTURE_2.read_text())
    assert "warning" not in halfway.train(FIFTH, "-nogpu", "-map", *flags).stderr
    assert path.read_text().splitlines()[:6] == FIXTURE_2.read_text().splitlines()[:6]
    assert best in (halfway.backup / "report.html").read_text()


@pytest.mark.parametrize(("old", "new", "line"), [("1,3,", "2,3,", 4), ("1,4,", "1,3,", 5), ("version,", "v;", 1)])
def test_a_csv_that_cannot_be_read_is_named_and_kept(halfway, old, new, line):
    damaged = FIXTURE.read_text().replace(old, new)
    (halfway.backup / "net_metrics.csv").write_text(damaged)
    assert f"warning: backup/net_metrics.csv:{line}: " in halfway.train(FIFTH, "-nogpu").stderr
    assert (halfway.backup / "net_metrics.csv.bak").read_text() == damaged
    assert [int(row["iteration"]) for row in metrics(halfway)] == [*range(1, line - 1), *range(6, 11)]


def test_a_new_run_starts_a_new_csv_and_keeps_the_old_report(halfway):
    old = {name: (halfway.backup / name).read_bytes() for name in ("net_metrics.csv", "chart.png", "report.html")}
    halfway.cfg(max_batches=3)
    halfway.train("-nogpu")
    assert len(metrics(halfway)) == 3
    assert {name: (halfway.backup / "net-old-1" / name).read_bytes() for name in old} == old


def train_other_cfg(project):
    return project.darknet("detector", "train", "shapes.data", "other.cfg", "-nogpu")


def test_a_second_cfg_keeps_the_first_ones_report(halfway):
    def read(*names):
        return [(halfway.backup / name).read_bytes() for name in names]

    shutil.copy(halfway.folder / "net.cfg", halfway.folder / "other.cfg")
    first = read("chart.png", "report.html")
    for _ in range(2):
        assert "its report is backup/other_report.html" in train_other_cfg(halfway).stderr
        assert read("chart.png", "report.html") == first
    second = read("other_chart.png", "other_report.html", "other-old-1/other_report.html")
    halfway.train(FIFTH, "-nogpu")
    assert read("other_chart.png", "other_report.html", "other-old-1/other_report.html") == second
    titles = [Page(halfway.backup / name).values("title")[0] for name in ("report.html", "other_report.html")]
    assert titles == ["net.cfg: training report", "other.cfg: training report"]


def test_a_second_cfg_leaves_the_names_to_a_run_that_has_not_drawn_yet(project):
    shutil.copy(project.folder / "net.cfg", project.folder / "other.cfg")
    project.cfg(max_batches=1000)
    with project.start("-nogpu") as run:
        run.reach(1)
        train_other_cfg(project)
    assert (project.backup / "other_report.html").exists()


def test_a_report_that_cannot_be_written_costs_one_warning(project):
    for name in ("chart.png", "report.html"):
        (project.backup / name).mkdir(parents=True)
    assert project.train("-nogpu").stderr.count("warning: ") == 1
    assert len(metrics(project)) == 10 and "final" in project.tags()


@pytest.mark.parametrize("flags", [[], ["-map"]])
def test_the_chart_has_a_falling_loss_and_any_scores(project, flags):
    project.cfg(max_batches=30)
    project.train("-nogpu", *flags)
    pixels = np.asarray(Image.open(project.backup / "chart.png"))
    y, x = np.nonzero((pixels == LOSS_COLOUR).all(2))
    assert np.ptp(x) > 0.75 * pixels.shape[1] and y[x.argmax()] > y[x.argmin()] + 10
    assert (pixels == SCORE_COLOUR).all(2).any() == bool(flags)


def test_the_page_agrees_with_the_score_and_needs_no_other_file(project, hardware):
    project.cfg(max_batches=150, learning_rate=0.01)
    stdout = project.train(*hardware, "-map", "-thresh", 0.05).stdout
    page = Page(project.backup / "report.html")
    figures = re.findall(r"ap = (\S+)%\s+\(TP = (\d+), FP = (\d+)\)", stdout)[-3:]
    hits, misses = np.array(figures)[:, 1:].astype(int).T
    labels = [line[0] for path in (project.folder / "valid").glob("*.txt") for line in path.read_text().splitlines()]
    matrix = np.array([int(cell or 0) for cell in page.values("td")]).reshape(4, 4)
    assert hits.sum() > 0 and misses.sum() > 0
    assert list(matrix.diagonal()[:3]) == list(hits)
    assert list(matrix.sum(0)[:3]) == list(hits + misses)
    assert list(matrix.sum(1)[:3]) == [labels.count(c) for c in "012"]
    assert re.findall(r"AP (\S+)%<br>", page.source) == [ap for ap, *_ in figures]
    assert len(page.values("polyline")) == 2 + 3

    mistakes = [int(a) + int(b) for a, b in re.findall(r"(\d+) of \d+ labels missed, (\d+) wrong", page.source)]
    assert mistakes == sorted(mistakes, reverse=True) and sum(mistakes) == misses.sum() + len(labels) - hits.sum()
    paths = [text for text in page.values("bdi") if text.startswith("valid/")]
    for path, url in zip(paths, page.values("image", "href"), strict=True):
        shown = Image.open(io.BytesIO(base64.b64decode(url.removeprefix("data:image/jpeg;base64,"), validate=True)))
        assert np.abs(np.asarray(shown, float) - np.asarray(Image.open(project.folder / path))).mean() < 12
    assert all(e.get("href", "#").startswith(("#", "data:")) and "src" not in e for e in page.elements)


def test_odd_names_stay_plain_text(project):
    (project.folder / "shapes.names").write_text("".join(f"{name}\n" for name in NAMES))
    stems = ['=x "y" <img src=z> 犬', os.fsdecode(b"caf\xe9\x07")]
    (project.folder / "odd").mkdir()
    for number, stem in enumerate(stems):
        (project.folder / f"valid/00{number}.png").rename(project.folder / f"odd/{stem}.png")
        (project.folder / f"odd/{stem}.txt").write_text("".join(f"{c} 0.5 0.5 0.9 0.02\n" for c in range(3)))
    project.data(valid="odd")
    stdout = project.train("-nogpu", "-map").stdout
    page = Page(project.backup / "report.html")
    assert {*NAMES, f"odd/{stems[0]}.png", "odd/caf\ufffd\ufffd.png"} <= set(page.values("bdi"))
    assert set(NAMES) <= set(page.values("text"))
    assert not page.values("script") and not page.values("img")
    assert all(f"name = {name}, ap" in stdout for name in NAMES)
    assert re.fullmatch(r"[\w,]+\n[-\d.e,\n]+mAP@0.50[-\d.e,]+\n", (project.backup / "net_metrics.csv").read_text())

    project.run("test", "backup/net_final.weights", f"odd/{stems[0]}.png", "-nogpu", "-thresh", 0.001, "-out", "o.json")
    (frame,) = json.loads((project.folder / "o.json").read_text())
    assert (frame["filename"], {o["name"] for o in frame["objects"]}) == (f"odd/{stems[0]}.png", set(NAMES))


def on_terminal(project, columns, *flags, term="xterm"):
    """What a run writes to a terminal, and the lines that then stand on it."""
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    command = [project.binary, "detector", "train", "shapes.data", "net.cfg", "-nogpu", "-seed", "1", *map(str, flags)]
    environment, output = os.environ | {"TERM": term}, b""
    with subprocess.Popen(command, cwd=project.folder, stdout=terminal, stderr=terminal, env=environment):
        os.close(terminal)
        try:
            while piece := os.read(screen, 65536):
                output += piece
        except OSError:  # how a terminal tells that its writers are gone
            pass
    os.close(screen)
    return output.decode(), [line.split("\r")[-1].replace("\x1b[K", "") for line in output.decode().split("\r\n")]


def test_a_terminal_gets_one_live_line_and_the_final_score(project):
    project.cfg(max_batches=210)
    output, lines = on_terminal(project, 100, "-map", "-mAP_epochs", 1)
    assert "\r1/210  loss " in output
    (live,) = (line for line in lines if "/210" in line)
    assert re.fullmatch(r"210/210  loss \S+  mAP \S+% \(best \S+%\)  \S+ images/s  0:00:00 left", live)
    assert "Region" not in output and "avg loss" not in output
    assert len(scores(output)) == 1 and output.index("Saved weights") > output.rindex("210/210")


def test_a_warning_stands_on_its_own_line_of_a_narrow_terminal(project):
    project.cfg(max_batches=100, policy="steps", steps=5, scales=1e30)
    output, lines = on_terminal(project, 20)
    assert max(map(len, re.findall(r"\r([^\r]*)\x1b\[K", output))) == 19
    assert [line.split()[0] for line in lines if "NaN or infinite" in line] == ["warning:", "error:"]


def test_a_dumb_terminal_gets_darknets_lines(project):
    output, lines = on_terminal(project, 80, term="dumb")
    assert len(log_lines("\n".join(lines))) == 10 and "\x1b" not in output
