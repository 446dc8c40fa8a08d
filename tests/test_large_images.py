"""Block by block: from memory, from a tiled file, and lazily on a cluster."""

import os
import signal
import tracemalloc
from itertools import count

import numpy as np
import pytest
import tifffile
from mosaics import ONE, anomaly_map, model, mosaic

from spechist import InputError, segment
from spechist.classifier.local.model import label_pixels
from spechist.files import tiled
from spechist.files.reading import read_masked
from spechist.images import Workers, raster

da, distributed, zarr = map(pytest.importorskip, ("dask.array", "distributed", "zarr"))
IMAGE, TRUTH, SCRIBBLES = mosaic(801, 1410)  # 2 x 3 blocks
LOOPBACK = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}


def results(image, workers=ONE):
    seeded = segment(image, SCRIBBLES, n_jobs=workers.n_jobs)
    return seeded, label_pixels(model(), image, workers), anomaly_map(model(), image, workers)


@pytest.fixture(scope="module")
def expected():
    return results(IMAGE)


@pytest.fixture
def any_size_is_tiled(monkeypatch):
    monkeypatch.setattr(tiled, "LEAST_PIXELS", 0)


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


def test_blocks_give_what_one_piece_gives(expected):
    whole = raster.Raster(IMAGE, "whole", 2048)
    assert len(whole.blocks) == 1
    assert np.mean(label_pixels(model(), whole, ONE) != expected[1]) < 1e-4
    np.testing.assert_allclose(anomaly_map(model(), whole, ONE), expected[2], rtol=5e-3)


def test_scribbles_in_some_blocks_label_them_all(expected):
    assert np.mean(expected[0] == TRUTH) > 0.98


def test_a_tiled_file_on_several_threads_gives_the_same(expected, tmp_path, any_size_is_tiled):
    tifffile.imwrite(tmp_path / "a.tif", IMAGE, tile=(96, 160), compression="zlib")
    assert isinstance(raster.Raster.of(tmp_path / "a.tif").pixels, tiled.TiledFile)
    np.testing.assert_equal(results(tmp_path / "a.tif", Workers(3)), expected)


def test_windows_of_a_tiled_file_are_those_of_the_whole(tmp_path, any_size_is_tiled):
    pixels = np.random.default_rng(0).integers(1, 1 << 16, (700, 600, 4), np.uint16)
    pixels[..., 3], pixels[600:, :100, 3] = 65535, 0
    tifffile.imwrite(tmp_path / "a.tif", pixels, tile=(64, 64), extrasamples=["unassalpha"])
    whole, visible = read_masked(tmp_path / "a.tif")
    window = slice(300, 700), slice(50, 599)
    piece = tiled.open_tiled(tmp_path / "a.tif")[window]
    np.testing.assert_array_equal(piece.data, whole[window])
    np.testing.assert_array_equal(piece.mask[..., 0], ~visible[window])


def test_a_truncated_tiled_file_is_refused(tmp_path, any_size_is_tiled):
    tifffile.imwrite(tmp_path / "a.tif", IMAGE, tile=(128, 128), compression="zlib")
    os.truncate(tmp_path / "a.tif", (tmp_path / "a.tif").stat().st_size * 9 // 10)
    with pytest.raises(InputError, match=r"a\.tif: truncated"):
        label_pixels(model(), tmp_path / "a.tif", ONE)


def test_a_wholly_transparent_block_is_passed_over():
    hidden = np.indices(IMAGE[:200].shape)[1] > 900
    found = anomaly_map(model(), np.ma.masked_array(IMAGE[:200], hidden), ONE)
    assert not found[hidden].any() and found[:, :880].all()


def test_memory_does_not_grow_with_the_height():
    def peak(height):
        image = raster.Raster.of(np.tile(IMAGE[:512, :64], (height // 512, 1)))
        sweep = model().sweep(image, model().meter)
        tracemalloc.start()
        assert sum(map(len, sweep.strips(ONE))) == height
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2048)  # plans what later sweeps share
    assert peak(16384) - peak(2048) < 16384 * 64  # a quarter of the result's bytes


def test_one_chunk_of_the_result_reads_only_the_pixels_near_it():
    reads = count()
    image = da.from_array(np.tile(IMAGE[:64, :512], 40), 512)
    counted = image.map_blocks(lambda chunk: (next(reads), chunk)[1], meta=image._meta)
    lazy = label_pixels(model(), counted, ONE)
    assert lazy.shape == image.shape and lazy[:, :100].compute().shape == (64, 100)
    assert next(reads) <= 6


def test_dask_and_zarr_on_a_cluster_give_the_same(expected, client, tmp_path):
    stored = zarr.create_array(tmp_path / "a.zarr", data=IMAGE, chunks=(300, 700))
    lazy = results(stored)
    assert all(isinstance(one, da.Array) for one in lazy)
    np.testing.assert_equal(client.compute(list(lazy), sync=True), expected)
    ragged = da.from_array(IMAGE, ((7, 794), (1000, 400, 10)))
    labels = segment(ragged, da.from_array(SCRIBBLES, 256))
    np.testing.assert_array_equal(client.compute(labels).result(), expected[0])


def test_a_lost_worker_changes_nothing(expected, client, tmp_path):
    def die_once(chunk, marker=tmp_path / "died"):
        try:
            marker.touch(exist_ok=False)
        except FileExistsError:
            return chunk
        return os.kill(os.getpid(), signal.SIGKILL)

    lazy = label_pixels(model(), da.from_array(IMAGE, 400), ONE)
    found = client.compute(lazy.map_blocks(die_once, meta=lazy._meta)).result(60)
    assert (tmp_path / "died").exists()
    np.testing.assert_array_equal(found, expected[1])


def test_a_chunked_array_that_is_no_image_is_refused_at_once():
    with pytest.raises(InputError, match="channels first"):
        label_pixels(model(), da.zeros((3, 900, 900)), ONE)
