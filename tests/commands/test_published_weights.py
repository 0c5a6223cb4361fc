"""`-weights NAME`. Every test has a mirror, which is a folder or a server on loopback, so none reaches a publisher."""

import http.server
import re
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from common.cfg_file import read_cfg
from random_weights import write_random_weights

ROOT = Path(__file__).resolve().parents[2]
CHECKPOINT = (ROOT / "tests/golden/import_yolov8/model.pt").read_bytes()


class Handler(http.server.BaseHTTPRequestHandler):
    """As the publishers do, it sends the client on to the file."""

    def do_GET(self):
        mirror = self.server
        if not self.path.startswith("/stored/"):
            self.send_response(302)
            self.send_header("Location", f"/stored{self.path}")
            return self.end_headers()
        name = self.path.removeprefix("/stored/")
        mirror.requests.append(name)
        if name not in mirror.files:
            return self.send_error(404)
        body = mirror.files[name]
        self.send_response(200)
        self.send_header("Content-Length", str(mirror.stated_length or len(body)))
        self.end_headers()
        self.wfile.write(body[:1000])
        mirror.begun.set()
        if mirror.may_finish.wait(60) and not mirror.drops:
            self.wfile.write(body[1000:])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def mirror(monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.stated_length, server.drops = {"yolov8n.pt": CHECKPOINT}, [], None, False
        server.begun, server.may_finish = threading.Event(), threading.Event()
        server.may_finish.set()
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("DARKNET_MIRROR", server.url)
        monkeypatch.setenv("no_proxy", "*")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.drops = True
        server.may_finish.set()
        server.shutdown()


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    return folder / "darknet/weights"


@pytest.fixture
def init(project, darknet, tmp_path_factory):
    """Gives what was said, and the new cfg's [net]."""

    def run(weights, status=0):
        out = tmp_path_factory.mktemp("out")
        said = darknet("detector", "init", "shapes.data", out, "-weights", weights, status=status).stderr
        return said, read_cfg(out / "model.cfg")[0] if status == 0 else None

    return run


@pytest.fixture
def start(project, binary, tmp_path_factory):
    def run():
        command = [binary, "detector", "init", "shapes.data", tmp_path_factory.mktemp("out"), "-weights", "yolov8n"]
        return subprocess.Popen(command, cwd=project.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)

    return run


def files_in(cache):
    return sorted(path.name for path in cache.glob("[!.]*"))


def test_weights_are_downloaded_once_and_their_licence_is_named(init, mirror, cache):
    said, net = init("yolov8n")
    assert f"Downloading {mirror.url}/yolov8n.pt to {cache}/yolov8n.pt" in said and said.count("licence") == 1
    assert net["learning_rate"] == "0.001" and (cache / "yolov8n.pt").read_bytes() == CHECKPOINT
    said, again = init("yolov8n")
    assert "Downloading" not in said and "keep their licence" in said and again == net
    assert mirror.requests == ["yolov8n.pt"] and files_in(cache) == ["yolov8n.pt"]


def test_a_damaged_file_in_the_cache_is_fetched_again(init, cache):
    cache.mkdir(parents=True)
    (cache / "yolov8n.pt").write_bytes(CHECKPOINT[:-100])
    assert "fails its check, and is fetched again" in init("yolov8n")[0]
    assert (cache / "yolov8n.pt").read_bytes() == CHECKPOINT


def test_nothing_is_fetched_but_by_its_name(init, mirror, tmp_path, darknet, tmp_path_factory):
    assert "to download the published weights, write -weights yolov8n\n" in init("yolov8n.pt", status=1)[0]
    assert "these can be downloaded: resnet18" in init("yolov9c", status=1)[0]
    (tmp_path / "yolov8n").write_text("the user's own")
    assert "yolov8n" in init("yolov8n", status=1)[0]
    darknet("detector", "init", "shapes.data", tmp_path_factory.mktemp("out"), "-model", "resnet18")
    assert mirror.requests == []


@pytest.mark.parametrize(
    ("name", "file", "body", "cause"),
    [
        ("yolo11s-obb", "", b"", "404"),
        ("yolo26x", "yolo26x.pt", b"<html>Log in first</html>", "the file is not a PyTorch checkpoint"),
        ("yolov5nu", "yolov5nu.pt", CHECKPOINT[:-1000], "the file is cut short"),
        ("yolov8n-obb", "yolov8n-obb.pt", CHECKPOINT, "the file is a model for upright boxes"),
        ("yolov4-tiny", "yolov4-tiny.weights", bytes(4000), "does not hold the published weights of yolov4-tiny"),
        ("resnet18", "resnet18.safetensors", b"abc", "3 bytes and the CRC-32 352441c2, not 46807446 and ca8ffb17"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_a_wrong_file_is_not_kept(init, mirror, cache, name, file, body, cause):
    mirror.files[file] = body
    said, _ = init(name, status=1)
    assert cause in said and re.search(rf"fix: save https://\S+ as {name}\.\w+ in another way", said)
    assert "/proc" not in said and files_in(cache) == []


def test_a_broken_or_endless_download_is_not_kept(init, mirror, cache):
    mirror.drops = True
    assert "yolov8n.pt: cannot download: " in init("yolov8n", status=1)[0]
    mirror.stated_length = 1 << 30
    assert "more than 512 MiB, the limit for a download" in init("yolov8n", status=1)[0]
    assert files_in(cache) == []


def test_a_mirrors_password_is_not_shown(init, mirror, monkeypatch):
    monkeypatch.setenv("DARKNET_MIRROR", mirror.url.replace("//", "//user:secret@") + "/")
    for said, _ in init("yolov8n"), init("yolov8s", status=1):
        assert f"{mirror.url}/yolov8" in said and "secret" not in said


def test_a_second_process_waits_for_the_first_ones_download(start, mirror):
    mirror.may_finish.clear()
    with start() as first:
        assert mirror.begun.wait(60)
        with start() as second:
            waits = second.stderr.readline()
            mirror.may_finish.set()
            assert waits == b"Waiting for another process that is downloading yolov8n\n"
            assert first.wait() == second.wait() == 0
    assert mirror.requests == ["yolov8n.pt"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_download_leaves_nothing_in_the_way(start, init, mirror, cache, number):
    mirror.may_finish.clear()
    with start() as process:
        assert mirror.begun.wait(60)
        process.send_signal(number)
        assert process.wait() != 0
    assert not (cache / "yolov8n.pt").exists()
    mirror.may_finish.set()
    init("yolov8n")
    assert files_in(cache) == ["yolov8n.pt"]


def test_a_folder_or_a_file_stands_in_for_the_publisher(init, cache, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("mirror")
    monkeypatch.setenv("DARKNET_MIRROR", str(folder))
    assert "yolov4-tiny.weights: there is no such file in the folder" in init("yolov4-tiny", status=1)[0]
    write_random_weights(ROOT / "cfg/yolov4-tiny.cfg", folder / "yolov4-tiny.weights", np.random.default_rng(1))
    (said, named), (_, given) = init("yolov4-tiny"), init(folder / "yolov4-tiny.weights")
    assert "The weights of yolov4-tiny keep their licence: public domain" in said and "coco.names" in said
    assert named.pop("license") and named == given and not cache.exists()
    shutil.rmtree(folder)


def test_the_script_for_detecting_has_the_same_addresses(init):
    script = (ROOT / "scripts/get_weights.sh").read_text()
    folders = dict(re.findall(r"^(\w+)=(https://\S+)", script, re.M))
    models = re.findall(r"(\S+)\) bytes=\d+ url=\$(\w+)(\S+)", script)
    assert len(models) == 7
    for name, folder, rest in models:
        assert f"fix: save {folders[folder]}{rest} as {name}.weights" in init(name, status=1)[0]
