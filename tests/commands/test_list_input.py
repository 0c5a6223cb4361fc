"""`detector test < list.txt` runs in batches, and must give what the same lines give through a pipe."""

import re
import subprocess

import pytest

TEST = ("detector", "test", "obj.data", "net.cfg", "net.weights", "-ext_output", "-out", "out.json")
BROKEN = "images/broken.png"  # its header is whole


def outcome(binary, case, lines, flags, piped):
    """The exit status, the output without its times, the complaints, and the files written."""
    (case / BROKEN).write_bytes((case / "images/000017.png").read_bytes()[:120])
    (case / "input.txt").write_text("".join(f"{line}\n" for line in lines))
    with (case / "input.txt").open() as file:
        source = {"input": file.read()} if piped else {"stdin": file}
        done = subprocess.run([binary, *TEST, *flags], cwd=case, capture_output=True, text=True, **source)
    files = {}
    for path in [*case.glob("out.json"), *case.glob("predictions.jpg")]:
        files[path.name] = path.read_bytes()
        path.unlink()
    complaints = re.findall(r"^.*(?:warning|error).*$", done.stderr, re.MULTILINE)
    return done.returncode, re.sub(r"in \S+ milli", "in milli", done.stdout), complaints, files


@pytest.mark.parametrize("flags", [[], ["-letter_box"]])
def test_a_file_gives_what_a_pipe_gives(binary, case, flags):
    images = (case / "list.txt").read_text().split()
    lines = ["absent.png", *images * 2, "", BROKEN, '"images\\000003.png";', "obj.names", *images * 2, BROKEN]
    batched = outcome(binary, case, lines, ["-nogpu", *flags], piped=False)
    assert batched == outcome(binary, case, lines, ["-nogpu", *flags], piped=True)
    status, printed, complaints, files = batched
    assert (status, printed.count("Predicted"), len(files)) == (1, 4 * len(images) + 1, 2)
    assert "standard input:1: absent.png" in complaints[0]
    assert f"4 of {len(lines) - 1} images could not be read" in complaints[-1]


@pytest.mark.parametrize(("lines", "status"), [([], 0), (["absent.png"], 1), ([BROKEN], 1)])
def test_a_file_without_a_readable_image(binary, case, lines, status):
    batched = outcome(binary, case, lines, ["-nogpu"], piped=False)
    assert batched == outcome(binary, case, lines, ["-nogpu"], piped=True)
    assert batched[0] == status


def test_a_file_runs_in_batches_and_in_order(binary, case, device):
    lines = (case / "list.txt").read_text().split() * 30
    (case / "input.txt").write_text("\n".join(lines))
    with (case / "input.txt").open() as file:
        printed = subprocess.check_output([binary, *TEST, *device], cwd=case, stdin=file, text=True)
    paths, times = zip(*re.findall(r"(\S+): Predicted in (\S+)", printed), strict=True)
    assert list(paths) == lines
    assert len(set(times[:8])) == 1  # the images of a batch share its time
