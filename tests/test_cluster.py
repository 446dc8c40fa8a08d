"""Files spread over two real worker processes on loopback."""

import os
import signal
import socket
import threading
import time
from functools import partial

import numpy as np
import pytest
from PIL import Image
from workpieces import cloth, cloth_inspector, marked

from spechist import InputError, filters
from spechist.features.histogram import learn_representation
from spechist.files.writing import write_image
from spechist.images import Collection, Tile, Workers, cluster, map_batches, survey
from spechist.report.verdicts import verdicts

distributed = pytest.importorskip("distributed")
LOOPBACK = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
HERE = Workers(1)


@pytest.fixture(scope="module")
def executor():
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as local,
        cluster.connect(local.scheduler_address) as connected,
    ):
        yield connected


@pytest.fixture
def images(executor, tmp_path, monkeypatch):
    """Paths relative to a folder that is not the workers' own."""
    monkeypatch.chdir(tmp_path)
    pixels = np.random.default_rng(0).integers(0, 256, (40, 24, 24), np.uint8)
    for index, one in enumerate(pixels):
        Image.fromarray(one).save(f"{index}.png")
    return Collection.of([*(f"{i}.png" for i in range(40)), Tile("3.png", 2, 4, 16), pixels[0]])


def test_surveys_and_features_match_one_process(executor, images):
    counts = []
    there = Workers(progress=counts.append, executor=executor)
    remote, local = survey(images, there), survey(images, HERE)
    assert remote.domain == local.domain and remote.digests.tolist() == local.digests.tolist()
    model = learn_representation(images, HERE, filters.standard_bank()[::8])
    expected = model.transform(images, HERE)  # first, so that the model has its caches filled
    np.testing.assert_array_equal(model.transform(images, there), expected)
    assert sum(counts) == len(images)


def test_bad_files_are_reported_as_in_one_process(executor, images):
    domain, bad = survey(images, HERE).domain, []
    os.truncate("7.png", 0)
    workers = Workers(on_error=lambda index, _: bad.append(index), executor=executor)
    found = map_batches(lambda batch, _: batch.pixels, images, domain, workers)
    assert bad == [index for index, one in enumerate(found) if one is None] == [7]
    with pytest.raises(InputError, match=r"7\.png: the file is empty"):
        map_batches(lambda batch, _: batch.pixels, images, domain, Workers(executor=executor))


def test_workers_inspect_and_draw_as_one_process_does(executor, tmp_path):
    paths = [tmp_path / f"{index}.png" for index in range(3)]
    for index, path in enumerate(paths):
        write_image(path, marked(cloth(40 + index), np.s_[50 : 50 + 4 * index, 50:54], 0))
    model = cloth_inspector().model_
    found = verdicts(model, paths, Workers(executor=executor), tmp_path / "out")
    assert found == verdicts(model, paths, Workers())
    assert [one["verdict"] for one in found] == ["pass", "reject", "reject"]
    assert len(list(tmp_path.glob("out/*.png"))) == 3


def test_the_model_is_sent_once(executor, images):
    sent = []

    class Heavy:
        def __reduce__(self):
            sent.append(1)
            return float, (2,)

    function = partial(lambda factor, batch, _: batch.pixels * factor, Heavy())
    found = map_batches(function, images, survey(images, HERE).domain, Workers(executor=executor))
    assert len(sent) == 1 and found[0].max() > 1.9


def test_a_lost_worker_changes_nothing(executor, images, tmp_path):
    domain, marker = survey(images, HERE).domain, tmp_path / "died"
    expected = map_batches(lambda batch, _: batch.pixels.sum((1, 2, 3)), images, domain, HERE)

    def dying(batch, threads):
        sums = batch.pixels.sum((1, 2, 3))
        if expected[20] in sums and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return sums

    assert map_batches(dying, images, domain, Workers(executor=executor)) == expected
    assert marker.exists()


def test_a_cluster_without_workers_is_refused(monkeypatch):
    monkeypatch.setattr(cluster, "TIMEOUT_SECONDS", 2)
    with (
        distributed.LocalCluster(n_workers=0, **LOOPBACK) as local,
        pytest.raises(InputError, match="has no workers"),
        cluster.connect(local.scheduler_address),
    ):
        pass


def test_an_address_without_a_scheduler_is_refused(monkeypatch):
    monkeypatch.setattr(cluster, "TIMEOUT_SECONDS", 0.5)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*reserved.getsockname())
        with pytest.raises(InputError, match="no Dask scheduler"), cluster.connect(address):
            pass


def test_a_lost_scheduler_ends_the_work_with_an_error(monkeypatch):
    monkeypatch.setattr(cluster, "TIMEOUT_SECONDS", 2)
    with distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOOPBACK) as own:
        with pytest.raises(InputError, match="lost"), cluster.connect(own.scheduler_address) as far:
            (closing := threading.Timer(0.3, own.close)).start()
            list(far.map(time.sleep, [0.1] * 999))
        closing.join()
