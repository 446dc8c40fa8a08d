"""TIFFs and OME-Zarrs as microscopes, slide scanners and GIS programs write them."""

import os
import pickle
import tracemalloc

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from spechist import InputError, SpectralHistogram, read_image, slices
from spechist.files import tiled
from spechist.files.calibration import Calibration
from spechist.files.datasets import find_images
from spechist.files.reading import expand, read_calibration, read_masked, stem
from spechist.images import Collection
from spechist.images.raster import Block, Raster

RANDOM = np.random.default_rng(0)
TZCYX = RANDOM.integers(1, 4096, (2, 5, 2, 40, 48), np.uint16)
COLOUR = RANDOM.integers(1, 256, (96, 128, 3), np.uint8)
GREY = COLOUR[..., 0].copy()
UTM = [
    (33550, "d", 3, (10.0, 10.0, 0.0)),
    (33922, "d", 6, (0.0, 0.0, 0.0, 5e5, 4e6, 0.0)),
    (34735, "H", 12, (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633)),
]
equal = np.testing.assert_array_equal


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


def write_pages(path, *pages):
    with tifffile.TiffWriter(path) as file:
        for pixels, options in pages:
            file.write(pixels, **{"metadata": None} | options)


@pytest.mark.parametrize(
    "options",
    [
        {"ome": True},
        {"ome": True, "tile": (16, 16), "compression": "zstd"},
        {"imagej": True},
        {"imagej": True, "truncate": True, "byteorder": ">"},
        {},
    ],
)
def test_channels_are_bands_and_other_axes_are_slices(path, options):
    tifffile.imwrite(path, TZCYX, metadata={"axes": "TZCYX"}, **options)
    found = slices(path)
    equal([read_image(one) for one in found], np.moveaxis(TZCYX, 2, -1).reshape(10, 40, 48, 2))
    assert str(found[6]) == f"{path}[t=2,z=2]" and stem(found[6]) == "a_t2_z2"
    with pytest.raises(InputError, match="a stack of 10"):
        read_image(path)


def test_channels_may_be_the_outer_axis(path):
    tifffile.imwrite(path, TZCYX[0].swapaxes(0, 1), ome=True, metadata={"axes": "CZYX"})
    equal([read_image(one) for one in slices(path)], np.moveaxis(TZCYX[0], 1, -1))


@pytest.mark.parametrize("options", [{}, {"metadata": {}}, {"ome": True}])
def test_pages_written_one_by_one_are_slices_whatever_their_sizes(path, options):
    pages = [GREY, GREY[:90], GREY[::-1], COLOUR[:, :100]]
    with tifffile.TiffWriter(path, ome=options.get("ome")) as file:
        for page in pages:
            file.write(page, **({"metadata": None} | options if "ome" not in options else {}))
    for one, page in zip(slices(path), pages, strict=True):
        equal(read_image(one), page)


def test_slices_are_images_with_names_that_other_processes_can_read(path, monkeypatch):
    tifffile.imwrite(path, TZCYX[0, :, 0])
    monkeypatch.chdir(path.parent)
    images = Collection.of(expand(["a.tif", "missing.tif"]))
    assert images.names[4:] == ["a.tif[i=5]", "missing.tif"]
    sent = pickle.loads(pickle.dumps(images.absolute().subset(range(5))))
    monkeypatch.chdir("/")
    features = SpectralHistogram().fit(TZCYX[0, :, 0])
    equal(features.transform(sent), features.transform(TZCYX[0, :, 0]))
    assert Raster.of(sent.sources[1]).name.endswith("a.tif[i=2]")


def test_one_slice_is_read_without_the_others(path):
    tifffile.imwrite(path, np.zeros((60, 1, 256, 256), np.uint8), imagej=True, truncate=True)
    found = slices(path)
    tracemalloc.start()
    read_image(found[30])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 256 * 256


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}, {}, {"compression": "lzw"}])
@pytest.mark.parametrize("kept", [0.22, 0.6])
def test_a_truncated_stack_does_not_pass_for_a_shorter_one(path, options, kept):
    tifffile.imwrite(path, TZCYX[0, :, 0], **options)
    os.truncate(path, int(kept * path.stat().st_size))
    with pytest.raises(InputError, match="truncated"):
        [read_image(one) for one in slices(path)]


@pytest.mark.parametrize("bands", [2, 5, 13])
def test_bands_saved_last_with_no_options_are_bands(path, bands):
    pixels = RANDOM.integers(0, 999, (40, 48, bands), np.uint16)
    tifffile.imwrite(path, pixels)
    equal(read_image(path), pixels)


@pytest.mark.parametrize("axes", ["YXC", "XYC", "ZYX", "zyx", "YXZ", "CYX"])
@pytest.mark.parametrize("shape", [(4, 20, 30), (20, 30, 25), (20, 30, 3)])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_named_axes_count_however_the_pages_are_laid_out(path, axes, shape):
    pixels = RANDOM.integers(0, 999, shape, np.uint16)
    tifffile.imwrite(path, pixels, metadata={"axes": axes})
    expected = pixels.transpose([axes.upper().index(a) for a in "ZYXC" if a in axes.upper()])
    equal([read_image(one) for one in slices(path)], [expected] if "C" in axes else expected)


TILED, REDUCED = {"tile": (32, 32)}, {"subfiletype": 1}


@pytest.mark.parametrize(
    "pages",
    [
        [
            (COLOUR, TILED | {"description": "Aperio "}),
            (COLOUR[::8, ::8], {}),
            (COLOUR[:9], REDUCED),
        ],
        [(COLOUR[::5, ::5], REDUCED), (COLOUR, {})],
        [(COLOUR[:9, :60], {}), (COLOUR, {})],
        [
            (COLOUR[::5, ::5], {}),
            (COLOUR[:20, :70], {}),
            (COLOUR, TILED),
            (COLOUR[::2, ::2], TILED),
        ],
        [(COLOUR, {"subifds": 1}), (COLOUR[::2, ::2], REDUCED)],
        [(COLOUR, {}), (COLOUR[::2, ::2], {}), (COLOUR[::4, ::4], {})],
    ],
)
def test_the_full_picture_is_found_among_levels_thumbnails_and_labels(path, pages):
    write_pages(path, *pages)
    equal(read_image(path), COLOUR)


def test_each_slice_has_its_own_mask_page(path):
    mask = {"photometric": "mask", "subfiletype": 4}
    write_pages(path, (GREY, {}), (GREY > 50, mask), (GREY, {}), (GREY > 99, mask))
    equal([read_masked(one)[1] for one in slices(path)], [GREY > 50, GREY > 99])


def test_one_file_of_an_ome_set_gives_its_own_pages(path):
    planes = "".join(
        f'<TiffData FirstT="{time}" PlaneCount="1"><UUID FileName="{name}.tif">{name}</UUID>'
        "</TiffData>"
        for time, name in enumerate("ab")
    )
    for name, pixels in zip("ab", [GREY, ~GREY], strict=True):
        description = (
            f'<?xml version="1.0"?><OME UUID="{name}"><Image><Pixels DimensionOrder="XYZCT" '
            'Type="uint8" SizeX="128" SizeY="96" SizeZ="1" SizeC="1" SizeT="2" PhysicalSizeX="2">'
            f"<Channel/>{planes}</Pixels></Image></OME>"
        )
        tifffile.imwrite(path.with_stem(name), pixels, description=description, metadata=None)
    equal([read_image(one) for one in expand(find_images(path.parent))], [GREY, ~GREY])
    assert read_calibration(path).width == 2


def test_a_mask_page_masks_the_whole_and_any_window(path, monkeypatch):
    mask = {"photometric": "mask", "subfiletype": 4}
    write_pages(path, (COLOUR, TILED), (GREY > 50, TILED | mask), (COLOUR[::2, ::2], REDUCED))
    equal(read_masked(path)[1], GREY > 50)
    monkeypatch.setattr(tiled, "LEAST_PIXELS", 0)
    equal(Raster.of(path).read(Block(5, 70, 33, 128)).mask[..., 0], GREY[5:70, 33:] <= 50)


@pytest.mark.parametrize(
    ("kind", "marker", "text"),
    [
        ("f4", -9999, "-9999"),
        ("f4", np.nan, "nan"),
        ("f4", np.finfo("f4").min, "-3.40282e+38"),
        ("f8", -9999.9, "-9999.9"),
        ("i2", -32768, "-32768"),
        ("u2", 65535, "65535"),
        ("u1", 0, "0"),
    ],
)
def test_no_data_is_masked(path, kind, marker, text):
    pixels = COLOUR.astype(kind)
    pixels[:9], pixels[50, 50, 1] = marker, 0
    tifffile.imwrite(path, pixels, photometric="rgb", extratags=[(42113, "s", 0, text)])
    equal(read_masked(path)[1], np.indices(GREY.shape)[0] >= 9)


RAMP = np.broadcast_to(np.linspace(0, 255, 128).round().astype(np.uint8), GREY.shape)


@pytest.mark.parametrize(
    ("fourth", "is_alpha"),
    [
        (GREY[::-1], False),
        (GREY // 4 * (GREY > 200), False),
        (0 * GREY, False),
        (0 * GREY + 255, True),
        (0 * GREY + 90, True),
        (np.uint8(255) * (GREY > 200), True),
        (RAMP, True),
    ],
)
def test_a_band_declared_as_alpha_is_kept_if_it_was_measured(path, fourth, is_alpha):
    tifffile.imwrite(path, np.dstack([COLOUR, fourth]), photometric="rgb")
    equal(read_image(path), COLOUR if is_alpha else np.dstack([COLOUR, fourth]))


@pytest.mark.parametrize("codec", ["zstd", "lzma", "jpeg2000", "lzw", "packbits", "lerc", "png"])
@pytest.mark.parametrize("layout", [{}, TILED])
def test_compressed_files_are_read(path, codec, layout):
    tifffile.imwrite(path, COLOUR, compression=codec, **layout)
    equal(read_image(path), COLOUR)


@pytest.mark.parametrize("mode", ["YCbCr", "LAB"])
def test_other_colour_spaces_become_rgb(path, mode):
    Image.fromarray(COLOUR).convert(mode).save(path)
    assert np.abs(read_image(path) - COLOUR.astype(int)).mean() < 20


@pytest.mark.parametrize("options", [{"compression": "jpeg"}, {"planarconfig": "separate"}])
def test_windows_match_the_whole(path, options, monkeypatch):
    pixels = np.moveaxis(COLOUR, 2, 0) if "planarconfig" in options else COLOUR
    tifffile.imwrite(path, pixels, photometric="rgb", tile=(80, 48), **options)
    monkeypatch.setattr(tiled, "LEAST_PIXELS", 0)
    monkeypatch.setattr(tiled, "SHEET_SIDE", 1)
    equal(Raster.of(path).read(Block(70, 96, 40, 128)), read_image(path)[70:, 40:])


def test_empty_tiles_and_64_bit_labels_are_read(path):
    labels = GREY[:32, :32].astype(np.int64) << 40
    tifffile.imwrite(path, iter([labels, None]), shape=(32, 64), dtype="i8", **TILED)
    equal(read_image(path), np.hstack([labels, 0 * labels]), strict=True)


def test_a_deep_palette_keeps_its_levels(path):
    ramp = np.tile(np.arange(1 << 16, dtype=np.uint16), (3, 1))
    tifffile.imwrite(path, TZCYX[0, 0, 0], photometric="palette", colormap=ramp)
    equal(read_image(path)[..., 1], TZCYX[0, 0, 0])


def test_a_huge_slide_opens_and_is_not_read_whole(path):
    shape = (100_000, 120_000, 3)
    tiles = (None if index else COLOUR[:16, :16] for index in range(49 * 59))
    tifffile.imwrite(path, tiles, shape=shape, dtype="u1", tile=(2048, 2048), compression="zlib")
    equal(Raster.of(path).read(Block(0, 16, 0, 16)), COLOUR[:16, :16])
    with pytest.raises(InputError, match="past the limit"):
        read_image(path)


OME = {"PhysicalSizeX": 4, "PhysicalSizeY": 5, "PhysicalSizeXUnit": "nm", "PhysicalSizeYUnit": "nm"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"ome": True, "metadata": OME}, (5, 4, "nm")),
        ({"imagej": True, "resolution": (2, 4), "metadata": {"unit": "micron"}}, (0.25, 0.5, "µm")),
        ({"resolution": (254, 254), "resolutionunit": "inch"}, (0.1, 0.1, "mm")),
        ({"resolution": (2e4, 2e4), "resolutionunit": "centimeter"}, (0.5, 0.5, "µm")),
        ({"description": "Aperio Image|MPP = 0.25|Left = 1", "metadata": None}, (0.25, 0.25, "µm")),
        ({"extratags": UTM}, (10, 10, "m")),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, (1, 1, "px")),
        ({"imagej": True}, (1, 1, "px")),
    ],
)
def test_the_pixel_size_is_read(path, options, expected):
    tifffile.imwrite(path, GREY, **options)
    found = read_calibration(path)
    assert (found.height, found.width, found.unit) == expected


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp"])
def test_a_scan_has_a_pixel_size_and_a_screen_picture_has_none(tmp_path, suffix):
    Image.fromarray(GREY).save(path := tmp_path / f"a.{suffix}", dpi=(254, 254))
    assert read_calibration(path).to("mm").width == pytest.approx(0.1)
    Image.fromarray(GREY).save(path, dpi=(96, 96))
    assert not read_calibration(path).known


@pytest.mark.parametrize("text", ["4", "mm", "0mm", "-1nm", "4 parsecs", "nan m", "1e999m", ""])
def test_a_pixel_size_needs_a_number_and_a_unit(text):
    with pytest.raises(InputError, match="such as"):
        Calibration.parse(text)


def test_a_given_size_replaces_the_files_and_keeps_its_place(path):
    tifffile.imwrite(path, GREY, extratags=UTM)
    found = read_calibration(path).overridden(Calibration.parse("2.5e1 cm"))
    assert (found.width, found.unit, len(found.georeference)) == (25, "cm", 3)


@pytest.mark.parametrize("version", [2, 3])
def test_an_ome_zarr_root_gives_its_full_level(tmp_path, version):
    root = zarr.open_group(tmp_path / "a.ome.zarr", mode="w", zarr_format=version)
    for name, pixels in ("full", TZCYX[0]), ("half", TZCYX[0, ..., ::2, ::2]):
        root.create_array(name, shape=pixels.shape, dtype="u2")[:] = pixels
    scale = [{"type": "scale", "scale": [2, 1, 0.5, 0.5]}]
    described = {
        "axes": [{"name": name, "unit": "micrometer"} for name in "zcyx"],
        "datasets": [{"path": "full", "coordinateTransformations": scale}, {"path": "half"}],
    }
    attributes = {"multiscales": [described]}
    root.attrs.update({"ome": attributes} if version == 3 else attributes)
    found = expand(find_images(tmp_path))
    equal([read_image(one) for one in found], np.moveaxis(TZCYX[0], 1, -1))
    assert read_calibration(found[0]) == Calibration(0.5, 0.5, "µm", 2)
    assert stem(found[4]) == "a_z5"


def test_a_zarr_group_is_its_one_array_or_is_refused():
    root = zarr.group()
    root.create_array("0", shape=GREY.shape, dtype="u1")[:] = GREY
    equal(Raster.of(root).pixels[..., 0], GREY)
    root.create_array("other", shape=GREY.shape, dtype="u1")
    with pytest.raises(InputError, match="name one inside it: 0, other"):
        Raster.of(root)


@pytest.mark.parametrize("pixels", [GREY, COLOUR, COLOUR * np.uint16(251), TZCYX[0, 0, 0]])
@pytest.mark.parametrize(
    "options", [{}, {"predictor": True, "rowsperstrip": 7}, {"byteorder": ">", "bigtiff": True}]
)
def test_lzw_gives_the_stored_values(path, pixels, options):
    tifffile.imwrite(path, pixels, compression="lzw", **options)
    equal(read_image(path), pixels, strict=True)


def test_an_lzw_picture_under_its_thumbnail_is_found(path):
    options = {"compression": "lzw", "metadata": None}
    write_pages(
        path, (COLOUR[::8, ::8], options | {"subifds": 1, "subfiletype": 1}), (COLOUR, options)
    )
    equal(read_image(path), COLOUR)
