"""The compiled kernels under fork, threads, other processors and a cache that fails."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import spechist
from spechist.images.threads import spread, thread_count

IMAGES = np.random.default_rng(0).random((24, 40, 40))
#: Each file that checks kernels against references, and which of its tests do.
KERNEL_TESTS = {
    "engine": "",
    "features": "",
    "tails": "",
    "invariants": "kernels",
    "local_histograms": "",
    "network": "",
    "published_nearest": "distance",
    "subspace_parts": "neighbours or equation",
    "synthesis": "sampler or gibbs or counts",
    "saved_models": "every-cue or five-bands",
}
SCRIPT = """
import sys, numpy
from spechist.engine import resample
print(resample(numpy.full((4, 4), 3, "f4"), (1, 1)).item(), "numba" in sys.modules)
"""


def run_with(cache, **settings):
    environment = os.environ | {"SPECHIST_CACHE": str(cache)} | settings
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True)
    value, compiled = done.stdout.split()
    assert float(value) == pytest.approx(3)
    return compiled == b"True"


def test_code_is_compiled_once_and_again_if_damaged(tmp_path):
    assert run_with(tmp_path)
    assert not run_with(tmp_path)
    [stored] = tmp_path.iterdir()
    stored.write_bytes(stored.read_bytes()[:-100])
    assert run_with(tmp_path)


@pytest.mark.parametrize("opened", ["file", "folder", "owner"])
def test_code_that_another_user_could_have_written_is_not_run(tmp_path, opened):
    run_with(tmp_path)
    [stored] = tmp_path.iterdir()
    if opened != "owner":
        (stored if opened == "file" else tmp_path).chmod(0o777)
    elif os.geteuid():
        pytest.skip("only root can give a file away")
    else:
        os.chown(stored, 1, 1)
    assert run_with(tmp_path)


def test_old_code_of_other_builds_is_cleared_and_nothing_else(tmp_path):
    old, recent, foreign = (tmp_path / f"a.b-{end}.o" for end in ("0" * 24, "1" * 24, "mine"))
    for path in old, recent, foreign:
        path.touch()
    for path in old, foreign:
        os.utime(path, (0, 0))
    run_with(tmp_path)
    assert [path.exists() for path in (old, recent, foreign)] == [False, True, True]


def test_numba_settings_get_code_of_their_own_and_break_nothing(tmp_path):
    assert run_with(tmp_path)
    assert run_with(tmp_path, NUMBA_DISABLE_JIT="1", NUMBA_BOUNDSCHECK="1")
    assert not run_with(tmp_path)


def test_the_cache_need_not_be_writable(tmp_path):
    (tmp_path / "file").touch()
    assert run_with(tmp_path / "file" / "cache")


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_gets_the_same_rows():
    model = spechist.SpectralHistogram(n_jobs=2).fit(IMAGES)
    expected = model.transform(IMAGES)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(model.transform, [IMAGES]).get(60), expected)


def test_several_threads_share_one_model():
    model = spechist.SpectralHistogram(n_jobs=2).fit(IMAGES)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.transform, [IMAGES] * 8))
    np.testing.assert_array_equal(results, [model.transform(IMAGES)] * 8)


def test_an_error_drops_the_work_that_has_not_started():
    started = []

    def work(item):
        started.append(item)
        raise KeyError(item)

    with pytest.raises(KeyError):
        spread(work, range(1000), 3)
    assert len(started) <= 3


def test_no_threads_is_refused():
    with pytest.raises(spechist.InputError, match="n_jobs"):
        thread_count(0)


@pytest.mark.skipif("NUMBA_CPU_NAME" in os.environ, reason="already on a chosen processor")
@pytest.mark.parametrize("name", KERNEL_TESTS)
def test_the_kernels_are_right_on_a_processor_with_narrow_vectors(name):
    tests = [Path(__file__).with_name(f"test_{name}.py"), "-n0", "-k", KERNEL_TESTS[name]]
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:]
