"""cuBLAS takes over from engines of cuDNN that fail or are slow. A stand-in for libcudnn.so.9 spoils them, and passes
all other calls to the real one."""

import re
import subprocess

import pytest
from training import conv, head, log_lines

LAYERS = conv(16, stride=2) + conv(128) + conv(128) + head()

STAND_IN = """
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

// Refuses the first REFUSALS runs, as CUDNN_STATUS_EXECUTION_FAILED, and delays the others.
extern "C" int cudnnBackendExecute(void *handle, void *plan, void *operands)
{
    static auto real = (int (*)(void *, void *, void *))dlsym(dlopen(REAL, RTLD_NOW), "cudnnBackendExecute");
    static int runs;
    usleep(DELAY);
    if (++runs > REFUSALS) return real(handle, plan, operands);
    fputs("refused\\n", stderr);
    return 5000;
}
"""


def build_stand_in(folder, real, refusals, microseconds):
    folder.mkdir()
    (folder / "stand_in.cpp").write_text(STAND_IN)
    shared = ["c++", "-shared", "-fPIC", "-Wl,--no-as-needed"]
    # The two have one name, so ours must need the real one by its path. A stub with that path as its name lends it.
    subprocess.run([*shared, f"-Wl,-soname,{real}", "-xc++", "/dev/null", "-o", "stub.so"], cwd=folder, check=True)
    macros = [f'-DREAL="{real}"', f"-DREFUSALS={refusals}", f"-DDELAY={microseconds}"]
    subprocess.run(
        [*shared, *macros, "stand_in.cpp", "./stub.so", "-ldl", "-o", "libcudnn.so.9"], cwd=folder, check=True
    )


def train_with_stand_in(project, flags, folder, refusals=0, microseconds=0):
    """Checks the losses against a run with the real cuDNN. `folder` gets the stand-in and the engine cache."""
    sound = project.train(*flags, launcher=["env", "LD_DEBUG=libs"])
    real = re.search(r"calling init: (\S+/libcudnn\.so\.9)\n", sound.stderr)
    if not real:
        pytest.skip("built without cuDNN")
    build_stand_in(folder, real[1], refusals, microseconds)
    script = 'LD_LIBRARY_PATH="$0:$LD_LIBRARY_PATH" XDG_CACHE_HOME="$0" exec "$@"'
    faulty = project.train(*flags, launcher=["sh", "-c", script, folder])
    losses = [[line.loss for line in log_lines(done.stdout)] for done in (faulty, sound)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3) and len(losses[0]) == 3
    return faulty


@pytest.mark.parametrize(("refusals", "notes"), [(1, 0), (10**6, 1)], ids=["the_next_engine", "cublas"])
def test_a_failing_engine_gives_way_on_the_gpu(project, gpu, tmp_path, refusals, notes):
    project.cfg(LAYERS, max_batches=3)
    faulty = train_with_stand_in(project, [*gpu, "-precision", "fp32"], tmp_path / "faulty", refusals)
    assert "refused" in faulty.stderr
    assert faulty.stderr.count("go through cuBLAS") == notes


def test_slow_engines_give_way_in_this_run_and_the_next_on_the_gpu(project, gpu, tmp_path):
    project.cfg(LAYERS, max_batches=3)
    flags, folder = [*gpu, "-precision", "fp32"], tmp_path / "slow"
    slow = train_with_stand_in(project, flags, folder, microseconds=10_000)
    assert "go through cuBLAS" not in slow.stderr
    (cache,) = (folder / "darknet").glob("engines-*.txt")
    choices = [line.split() for line in cache.read_text().splitlines()[1:]]
    # Only the three passes of the layer from 128 channels to 128 are large enough for a trial.
    assert [(c[0], c[10], c[11]) for c in sorted(choices) if c[-1] == "-1"] == [(p, "128", "128") for p in "012"]
    expected = project.weights()
    again = project.train(*flags, launcher=["env", f"XDG_CACHE_HOME={folder}"])
    assert "Timing cuDNN" in slow.stderr and "Timing cuDNN" not in again.stderr
    assert project.weights() == expected
