"""Training goes on when cuDNN's engines fail. A stand-in for libcudnn.so.9 passes all other calls to the real one."""

import re
import subprocess

import pytest
from training import conv, head, log_lines

STAND_IN = """
#include <dlfcn.h>
#include <stdio.h>

// Refuses the first REFUSALS runs, as CUDNN_STATUS_EXECUTION_FAILED.
extern "C" int cudnnBackendExecute(void *handle, void *plan, void *operands)
{
    static auto real = (int (*)(void *, void *, void *))dlsym(dlopen(REAL, RTLD_NOW), "cudnnBackendExecute");
    static int runs;
    if (++runs > REFUSALS) return real(handle, plan, operands);
    fputs("refused\\n", stderr);
    return 5000;
}
"""


def build_stand_in(folder, real, refusals):
    folder.mkdir()
    (folder / "stand_in.cpp").write_text(STAND_IN)
    shared = ["c++", "-shared", "-fPIC", "-Wl,--no-as-needed"]
    # The two have one name, so ours must need the real one by its path. A stub with that path as its name lends it.
    subprocess.run([*shared, f"-Wl,-soname,{real}", "-xc++", "/dev/null", "-o", "stub.so"], cwd=folder, check=True)
    inputs = [f'-DREAL="{real}"', f"-DREFUSALS={refusals}", "stand_in.cpp", "./stub.so", "-ldl"]
    subprocess.run([*shared, *inputs, "-o", "libcudnn.so.9"], cwd=folder, check=True)


@pytest.mark.parametrize(("refusals", "notes"), [(1, 0), (10**6, 1)], ids=["the_next_engine", "cublas"])
def test_a_failing_engine_gives_way_on_the_gpu(project, gpu, tmp_path, refusals, notes):
    project.cfg(conv(16, stride=2) + conv(128) + conv(128) + head(), max_batches=3)
    flags = [*gpu, "-precision", "fp32"]
    sound = project.train(*flags, launcher=["env", "LD_DEBUG=libs"])
    real = re.search(r"calling init: (\S+/libcudnn\.so\.9)\n", sound.stderr)
    if not real:
        pytest.skip("built without cuDNN")
    build_stand_in(tmp_path / "faulty", real[1], refusals)
    script = 'LD_LIBRARY_PATH="$0:$LD_LIBRARY_PATH" XDG_CACHE_HOME="$0" exec "$@"'
    faulty = project.train(*flags, launcher=["sh", "-c", script, tmp_path / "faulty"])
    assert "refused" in faulty.stderr
    assert faulty.stderr.count("go through cuBLAS") == notes
    losses = [[line.loss for line in log_lines(done.stdout)] for done in (faulty, sound)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3) and len(losses[0]) == 3
