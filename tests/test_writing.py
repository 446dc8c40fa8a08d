"""Outputs keep their values and calibration, and never replace a good file with a bad one."""

import signal
import threading

import numpy as np
import pytest
import tifffile
from PIL import Image

from spechist import InputError, read_image, slices
from spechist.files import writing
from spechist.files.atomic import locked
from spechist.files.calibration import Calibration
from spechist.files.decoding import Stack
from spechist.files.reading import read_calibration
from spechist.files.writing import write_image, write_strips

VALUES = np.random.default_rng(0).integers(0, 256, (6, 50, 40, 3), np.uint8)
FINE = Calibration(5, 4, "nm", 50)


@pytest.mark.parametrize("kind", ["u1", "u2", "u4", "f4"])
@pytest.mark.parametrize("channels", [(), ("pore", "grain", "=é")])
def test_a_stack_comes_back_as_it_went_in(tmp_path, monkeypatch, kind, channels):
    monkeypatch.setattr(writing, "STRIP_BYTES", 1500)
    values, stack = (VALUES if channels else VALUES[..., 0]).astype(kind), Stack("TZ", (2, 3))
    strips = np.split(np.concatenate(values), [7, 50, 170])
    write_strips(path := tmp_path / "a.tif", 50, strips, FINE, stack=stack, channels=channels)
    found = slices(path)
    np.testing.assert_array_equal([read_image(one) for one in found], values, strict=True)
    assert found[0].stack == stack and read_calibration(path).to("nm").width == pytest.approx(4)
    if kind != "u4":  # which ImageJ lacks
        assert read_calibration(path) == FINE
        with tifffile.TiffFile(path) as file:
            assert file.imagej_metadata.get("Labels", [])[:3] == list(channels)


@pytest.mark.parametrize("pixels", [VALUES[0], VALUES[0, :1, :1, 0], VALUES[0] * np.uint16(9)])
def test_one_image_comes_back(tmp_path, pixels):
    write_image(tmp_path / "a.tif", pixels)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), pixels, strict=True)


def test_a_georeference_goes_into_the_output(tmp_path):
    tags = [
        (33550, "d", 3, (10.0, 10.0, 0.0)),
        (33922, "d", 6, (0.0, 0.0, 0.0, 5e5, 4e6, 0.0)),
        (34735, "H", 12, (1, 1, 0, 2, 1024, 0, 1, 1, 1026, 34737, 4, 0)),
        (34737, "s", 0, "UTM|"),
    ]
    tifffile.imwrite(tmp_path / "in.tif", VALUES[0], extratags=tags)
    write_image(tmp_path / "out.tif", VALUES[0, ..., 0], read_calibration(tmp_path / "in.tif"))
    with tifffile.TiffFile(tmp_path / "in.tif") as a, tifffile.TiffFile(tmp_path / "out.tif") as b:
        assert a.geotiff_metadata == b.geotiff_metadata and len(a.geotiff_metadata) > 4


@pytest.mark.parametrize("size", ["0.1mm", "0.65um", "4nm"])
def test_a_png_keeps_the_pixel_size(tmp_path, size):
    write_image(tmp_path / "a.png", VALUES[0], given := Calibration.parse(size))
    dots_per_inch = Image.open(tmp_path / "a.png").info["dpi"][0]
    assert 1 / dots_per_inch == pytest.approx(given.to("in").width, rel=1e-5)


def test_slices_of_different_sizes_are_refused(tmp_path):
    for second in VALUES[1, :, :30], VALUES[1, :30], np.concatenate(VALUES[1:3]):
        with pytest.raises(InputError, match="different sizes"):
            write_strips(tmp_path / "a.tif", 50, [VALUES[0], second], stack=Stack("Z", (2,)))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg", "bmp", "webp", "ppm", "exr", "gif", "jp2"])
@pytest.mark.parametrize("short", [1, 100, 700])
def test_a_full_disk_leaves_the_old_file(tmp_path, suffix, short):
    resource = pytest.importorskip("resource")
    write_image(path := tmp_path / f"a.{suffix}", VALUES[0])
    old, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    with pytest.raises(InputError, match="cannot be written"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(old) - short, limits[1]))
        try:
            write_image(path, VALUES[0])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == old and list(tmp_path.iterdir()) == [path]


def test_changes_under_the_lock_are_all_kept(tmp_path):
    (path := tmp_path / "count").write_text("0")
    (link := tmp_path / "link").symlink_to(path)

    def count(name):
        for _ in range(20):
            with locked(name):
                name.write_text(str(int(name.read_text()) + 1))

    threads = [threading.Thread(target=count, args=[name]) for name in (path, link, path)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert path.read_text() == "60" and len(list(tmp_path.iterdir())) == 2
