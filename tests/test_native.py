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
SCRIPT = """
import sys, numpy
from spechist.engine import resample
print(resample(numpy.full((4, 4), 3, "f4"), (1, 1)).item(), "numba" in sys.modules)
"""


def run_with(cache):
    environment = os.environ | {"SPECHIST_CACHE": str(cache)}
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
def test_the_kernels_are_right_on_a_processor_with_narrow_vectors():
    tests = [Path(__file__).with_name(name) for name in ("test_engine.py", "test_features.py")]
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:]
