"""Holding BLAS to one thread, from threads that overlap."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import OpenBLASController, ThreadpoolController

from spechist.images.threads import serial_blas


@pytest.fixture
def counts():
    """BLAS on three threads, under no thread's control; gives a way to read the counts."""
    with serial_blas(scipy=True):
        blas = ThreadpoolController().select(user_api="blas")
    with blas.limit(limits=3):
        OpenBLASController.clear_controlling_thread()
        yield lambda: {own.num_threads for own in blas.lib_controllers}


@pytest.mark.parametrize("first_out", [0, 1])
def test_overlapping_holds_last_until_both_end_and_then_give_the_threads_back(counts, first_out):
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        for threads in (one, other), (other, one):
            holds = serial_blas(), serial_blas(scipy=True)
            for thread, hold in zip(threads, holds, strict=True):
                thread.submit(hold.__enter__).result()
            for index in first_out, 1 - first_out:
                assert counts() == {1}
                threads[index].submit(holds[index].__exit__, None, None, None).result()
            assert counts() == {3}
