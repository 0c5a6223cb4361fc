"""`make install`, `make uninstall` and `make deb` on the binary under test, and what they install."""

import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def need(*tools):
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"needs {tool}")


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_symlink() or path.is_file()}


@pytest.fixture(scope="module")
def make(binary, tmp_path_factory):
    """Runs make in the source tree, with a build folder that says that the binary is up to date."""

    def run(*arguments, status=0, build=None, program=binary):
        build = build or tmp_path_factory.mktemp("build")
        (build / "built").touch()
        newest = max(path.stat().st_mtime_ns for path in ROOT.glob("src/**/*.*"))
        os.utime(build / "built", ns=(newest, newest))
        command = ["make", f"BUILD={build}", f"BIN={program}", "SETUP=true", *arguments]
        environment = {"PATH": os.environ["PATH"], "HOME": str(build), "DPKG_DEB_COMPRESSOR_TYPE": "none"}
        environment["LD_LIBRARY_PATH"] = os.environ.get("LD_LIBRARY_PATH", "")
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, umask=0o077)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return run


@pytest.fixture(scope="module")
def prefix(make, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}")
    return folder


@pytest.fixture(scope="module")
def flags_by_command(binary):
    """Each command's flags, in the order of its help."""
    commands = re.findall(r"^  ([a-z_]+(?: [a-z_]+)?) ", output_of(binary, "help"), re.MULTILINE)
    flags = {
        name: re.findall(r"^  (-\w+)", output_of(binary, "help", *name.split()), re.MULTILINE) for name in commands
    }
    assert "-map" in flags["detector train"]
    return flags


def test_version(darknet, binary):
    text = darknet("--version").stdout
    assert re.fullmatch(
        r"darknet \d+\.\d+\.\d+\ncommit ([0-9a-f]{12,}(-modified)?|unknown)\nbuilt with GPU=[01] .*OPENCV=[01].*\n",
        text,
    )
    assert ("GPU=1 (CUDA " in text) == (b".nv_fatbin" in binary.read_bytes())
    assert darknet("-version").stdout == text


# ---------------------------------------------------------------- install and uninstall


def test_a_staged_installation_is_for_everyone_and_does_not_name_its_stage(make, tmp_path):
    make("install", f"DESTDIR={tmp_path}/a stage", "PREFIX=/usr", "LIBDIR=/usr/lib64")
    usr = tmp_path / "a stage/usr"
    assert files_in(usr) >= {
        "bin/darknet",
        "include/darknet.h",
        "lib64/libdarknet.so",
        "lib64/libdarknet.so.1",
        "share/bash-completion/completions/darknet",
        "share/darknet/cfg/yolov4-tiny.cfg",
        "share/darknet/data/voc.names",
        "share/doc/darknet/docs/cfg.md",
    }
    assert {path.stat().st_mode & 0o777 for path in usr.rglob("*")} == {0o644, 0o755}
    assert "Libs: -L${libdir} -ldarknet\n" in (usr / "lib64/pkgconfig/darknet.pc").read_text()
    for name in ("lib64/pkgconfig/darknet.pc", "share/man/man1/darknet.1"):
        assert "a stage" not in (usr / name).read_text()


def test_uninstall_leaves_only_the_users_files(make, tmp_path):
    make("install", "PREFIX=~/local", build=tmp_path)
    (tmp_path / "local/lib/libdarknet.so.1.99.0").touch()  # as if of another release
    make("install", "PREFIX=~/local", build=tmp_path)
    (tmp_path / "local/share/darknet/mine.weights").touch()
    make("uninstall", "PREFIX=~/local", build=tmp_path)
    assert files_in(tmp_path / "local") == {"share/darknet/mine.weights"}
    assert list(tmp_path.glob("local/**/darknet")) == [tmp_path / "local/share/darknet"]


def test_a_relative_prefix_is_refused(make):
    assert "PREFIX=here: give a path that starts with /" in make("install", "PREFIX=here", status=2)


def test_the_installed_program_finds_its_cfgs_and_names(prefix, darknet, case):
    program = prefix / "bin/darknet"
    models = darknet("detector", "init", "images", "out", "-model", "v9", program=program, status=1).stderr
    assert f"{prefix}/bin/../share/darknet/cfg are: " in models
    # One cell with COCO's 80 classes, whose biases always see the first.
    (case / "one.cfg").write_text(
        "[net]\nwidth=32\nheight=32\nchannels=3\n[convolutional]\nfilters=85\nsize=1\nstride=32\nactivation=linear\n"
        "[yolo]\nmask=0\nanchors=16,16\nclasses=80\nnum=1\n"
    )
    biases = [0] * 4 + [9, 9] + [-9] * 79
    (case / "yolov4-tiny.weights").write_bytes(struct.pack("<3iq340f", 0, 2, 5, 0, *biases, *[0] * 255))
    image = next(case.glob("images/*.png"))
    for command in (["detect"], ["detector", "test", prefix / "share/darknet/cfg/coco.data"]):
        assert (
            "person: 100%"
            in darknet(*command, "one.cfg", "yolov4-tiny.weights", image, "-nogpu", program=program).stdout
        )


def test_the_installed_program_finds_the_video_library(binary, prefix, darknet, case):
    plugin = binary.with_name("libdarknet_video.so")
    if not plugin.exists() or "not found" in output_of("ldd", plugin):
        pytest.skip("built without OpenCV, or it is not installed here")
    command = ["detector", "demo", "obj.data", "net.cfg", "net.weights", "images", "-nogpu", "-dont_show"]
    darknet(*command, "-out_filename", "clip.avi", program=prefix / "bin/darknet")
    assert (case / "clip.avi").read_bytes()[8:12] == b"AVI "
    alone = shutil.copy(binary, case)
    assert "no libdarknet_video.so" in darknet(*command, "-out_filename", "clip.avi", program=alone, status=1).stderr


def test_a_c_program_builds_with_pkg_config(prefix, library, darknet, case, monkeypatch):
    need("cc", "pkg-config", "readelf")
    monkeypatch.setenv("PKG_CONFIG_PATH", f"{prefix}/lib/pkgconfig")
    assert darknet("--version").stdout.split()[1] == output_of("pkg-config", "--modversion", "darknet").strip()
    flags = output_of("pkg-config", "--cflags", "--libs", "darknet").split()
    subprocess.check_call(["cc", prefix / "share/doc/darknet/examples/detect.c", *flags, "-o", "detect"])
    assert "[libdarknet.so.1]" in output_of("readelf", "--dynamic", "detect")
    (case / "grey.ppm").write_bytes(b"P6 8 8 255\n" + b"\x80" * 192)
    darknet("net.cfg", "net.weights", "grey.ppm", program="./detect")


# ---------------------------------------------------------------- the man page and completion


def test_the_man_page_has_every_command_and_flag(prefix, flags_by_command):
    page = (prefix / "share/man/man1/darknet.1").read_text()
    sections = re.findall(r'^\.SS "([a-z_]+(?: [a-z_]+)?)(.*?)(?=^\.S[SH])', page, re.MULTILINE | re.DOTALL)
    assert {name: re.findall(r"\.TP\n\\fB\\(-\w+)", text) for name, text in sections} == flags_by_command
    assert "@" not in page.replace("mAP@", "")


def test_the_man_page_renders_without_a_warning(prefix):
    need("groff")
    command = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", prefix / "share/man/man1/darknet.1"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    assert re.search(r"-precision fp32\|fp16\|bf16\n +type of", done.stdout)


@pytest.fixture
def complete(prefix):
    """What Tab offers at the end of a line."""

    def run(line):
        script = """source "$1"; shift; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            $(complete -p darknet | grep -o '_darknet') "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
        file = prefix / "share/bash-completion/completions/darknet"
        return output_of("bash", "-c", script, "bash", file, prefix / "bin/darknet", *line.split(" ")).split()

    return run


def test_completion_offers_every_command_and_flag(complete, flags_by_command):
    offered = {f"{first} {second}".strip() for first in complete("") for second in complete(f"{first} ") or [""]}
    assert {name for name in offered if not name.startswith("help")} == set(flags_by_command) - {"help"}
    for name in set(flags_by_command) - {"help"}:
        assert complete(f"{name} a.data -") == flags_by_command[name]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("det", ["detect", "detector"]),
        ("-i 0 detector -nogpu t", ["test", "train"]),
        ("help classifier p", ["predict"]),
        ("detector train a.data a.cfg -precision fp", ["fp32", "fp16"]),
        ("detector train a.data ", []),
        ("detector init -size ", []),
        ("--v", ["--version"]),
    ],
)
def test_completion(complete, line, expected):
    assert complete(line) == expected


# ---------------------------------------------------------------- the Debian package


def test_the_package(make, binary, prefix, darknet, tmp_path):
    need("dpkg-deb", "dpkg-shlibdeps", "patchelf")
    for file in (binary, *binary.parent.glob("libdarknet_video.so")):
        libraries = output_of("ldd", file)
        if "not found" in libraries or re.search("=> /(?!(usr/)?lib)", libraries):
            pytest.skip(f"{file.name} links a library that is not the system's")
    make("deb", build=tmp_path)
    (package,) = tmp_path.glob("darknet_*.deb")
    fields = dict(re.findall(r"^(\w+): (.*)", output_of("dpkg-deb", "--field", package), re.MULTILINE))
    version = darknet("--version").stdout
    assert fields["Version"] == version.split()[1]
    assert "libc6 (>= " in fields["Depends"]
    assert not re.search("opencv|cublas|cudnn|nccl|darknet", fields["Depends"])
    for option, field, name in (
        ("GPU", "Recommends", "libcublas"),
        ("CUDNN", "Recommends", "libcudnn9"),
        ("OPENCV", "Recommends", "libopencv-videoio"),
        ("NCCL", "Suggests", "libnccl2"),
    ):
        assert (name in fields.get(field, "")) == (f"{option}=1" in version), option

    assert set(re.findall(r"^\S+ (\S+)", output_of("dpkg-deb", "--contents", package), re.MULTILINE)) == {"root/root"}
    subprocess.check_call(["dpkg-deb", "--extract", package, tmp_path / "root"])
    usr = tmp_path / "root/usr"
    assert darknet("--version", program=usr / "bin/darknet").stdout == version
    assert files_in(usr / "share/darknet") == files_in(prefix / "share/darknet")
    assert "PATH)" not in output_of("readelf", "--dynamic", usr / "bin/darknet", *usr.rglob("libdarknet*.so"))
