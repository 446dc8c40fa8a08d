"""Files as cameras, scanners and editors write them."""

import io
import os
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from spechist import InputError, read_image
from spechist.files.reading import read_masked
from spechist.files.writing import write_image

COLOUR = np.random.default_rng(0).integers(0, 256, (40, 48, 3), np.uint8)
GREY = COLOUR[..., 1].copy()
DIM = COLOUR.astype(np.uint16) * 16
ALPHA = np.tile(np.array([0, 64, 255], np.uint8), (40, 16))
RGBA = np.dstack([COLOUR, ALPHA])
PALETTE = Image.fromarray(COLOUR).quantize(64)


def pillow(pixels, **options):
    return lambda path: Image.fromarray(pixels).save(path, **options)


def tiff(pixels, **options):
    return lambda path: tifffile.imwrite(path, pixels, **options)


def with_preview(path):
    with tifffile.TiffWriter(path) as file:
        file.write(COLOUR)
        file.write(COLOUR[::4, ::4], subfiletype=1)


EXACT = {
    "grey.pgm": (pillow(GREY), GREY),
    "É 木?a=1.PNG": (pillow(COLOUR), COLOUR),
    "really-png.jpg": (pillow(COLOUR, format="PNG"), COLOUR),
    "no-extension": (pillow(COLOUR, format="BMP"), COLOUR),
    "one-bit.png": (pillow(GREY > 128), (GREY > 128) * np.uint8(255)),
    "palette.png": (PALETTE.save, np.asarray(PALETTE.convert("RGB"))),
    "palette.gif": (PALETTE.save, np.asarray(PALETTE.convert("RGB"))),
    "cmyk.tif": (Image.fromarray(COLOUR).convert("CMYK").save, COLOUR),
    "opaque.png": (Image.fromarray(COLOUR).convert("RGBA").save, COLOUR),
    "padded.bmp": (pillow(np.dstack([COLOUR, 0 * GREY])), COLOUR),
    "twelve-bit.png": (lambda path: cv2.imwrite(str(path), DIM[..., ::-1]), DIM),
    "big-endian.tif": (tiff(DIM, byteorder=">"), DIM),
    "planar.tif": (tiff(COLOUR.transpose(2, 0, 1), photometric="rgb", planarconfig=2), COLOUR),
    "white-is-zero.tif": (tiff(~GREY, photometric="miniswhite"), GREY),
    "white-is-zero-16.tif": (tiff(~DIM[..., 0], photometric="miniswhite"), DIM[..., 0]),
    "float.tif": (tiff(GREY / np.float32(255)), GREY / np.float32(255)),
    "signed.tif": (tiff(GREY - np.int16(99)), GREY - np.int16(99)),
    "infrared.tif": (tiff(RGBA, photometric="rgb", extrasamples=["unspecified"]), RGBA),
    "preview.tif": (with_preview, COLOUR),
}


@pytest.mark.parametrize("name", EXACT)
def test_pixels_are_as_stored(tmp_path, name):
    save, expected = EXACT[name]
    save(tmp_path / name)
    pixels, visible = read_masked(tmp_path / name)
    np.testing.assert_array_equal(pixels, expected, strict=True)
    assert visible is None


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_come_upright(tmp_path, suffix, orientation):
    exif, path = Image.Exif(), tmp_path / f"turned.{suffix}"
    exif[0x0112] = orientation
    Image.fromarray(COLOUR).save(path, exif=exif, lossless=True, quality=100, subsampling=0)
    reference = Image.fromarray(COLOUR)
    reference.getexif()[0x0112] = orientation
    np.testing.assert_allclose(read_image(path), ImageOps.exif_transpose(reference), atol=5)


@pytest.mark.parametrize("suffix", ["png", "tif", "webp", "tga", "jp2", "sgi", "dds"])
def test_transparent_pixels_are_masked_and_translucent_ones_keep_their_colour(tmp_path, suffix):
    Image.fromarray(RGBA).save(tmp_path / f"a.{suffix}", lossless=True)
    pixels, visible = read_masked(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(visible, ALPHA > 0)
    np.testing.assert_array_equal(pixels[visible], COLOUR[visible])


def test_premultiplied_colours_are_restored(tmp_path):
    stored = np.dstack([(COLOUR * (ALPHA[..., None] / 255)).round().astype(np.uint8), ALPHA])
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", extrasamples=["assocalpha"])
    pixels, visible = read_masked(tmp_path / "a.tif")
    np.testing.assert_allclose(pixels[visible], COLOUR[visible], atol=2)


@pytest.mark.parametrize("suffix", ["png", "gif"])
def test_a_transparent_palette_entry_is_masked(tmp_path, suffix):
    PALETTE.save(tmp_path / f"a.{suffix}", transparency=3)
    np.testing.assert_array_equal(read_masked(tmp_path / f"a.{suffix}")[1], np.array(PALETTE) != 3)


@pytest.mark.parametrize("suffix", ["png", "tif", "tga", "jp2"])
def test_the_alpha_of_grey_is_no_band(tmp_path, suffix):
    Image.fromarray(np.dstack([GREY, ALPHA])).save(tmp_path / f"a.{suffix}")
    pixels, visible = read_masked(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(visible, ALPHA > 0)
    np.testing.assert_array_equal(pixels[visible], GREY[visible])


@pytest.mark.parametrize("suffix", ["png", "jxl", "jp2", "exr"])
def test_deep_alpha_leaves_the_colours_alone(tmp_path, suffix):
    path, wide = tmp_path / f"a.{suffix}", RGBA.astype(np.uint16) * 257
    if suffix == "exr":  # whose colours are stored multiplied by alpha
        write_image(path, np.dstack([COLOUR * (ALPHA[..., None] / 255), ALPHA]) / 255)
    else:
        encode = {"png": "png_encode", "jxl": "jpegxl_encode", "jp2": "jpeg2k_encode"}[suffix]
        path.write_bytes(getattr(imagecodecs, encode)(wide))
    pixels, visible = read_masked(path)
    white = 1 if suffix == "exr" else 65535
    np.testing.assert_allclose(pixels[visible] / white, COLOUR[visible] / 255, atol=2e-3)


def test_avif_comes_upright_with_its_alpha(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(RGBA).save(tmp_path / "a.avif", exif=exif, quality=100, subsampling="4:4:4")
    pixels, visible = read_masked(tmp_path / "a.avif")
    np.testing.assert_array_equal(visible, np.rot90(ALPHA > 0, -1))
    np.testing.assert_allclose(pixels[visible], np.rot90(COLOUR, -1)[visible], atol=4)


def test_heic_is_turned_once():
    """The file holds 64 x 96 pixels, and an orientation that turns them to the right."""
    pixels = read_image(Path(__file__).with_name("red-beside-blue.heic"))
    assert pixels.shape == (96, 64, 3)
    np.testing.assert_allclose(pixels[[9, 90], 30], [[200, 30, 30], [30, 30, 200]], atol=5)


def jpeg(pixels, **options):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", **options)
    return buffer.getvalue()


def with_gain_map(pixels):
    def xmp(more):
        return (
            '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
            '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
            f'xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/" hdrgm:Version="1.0" {more}/>'
            "</rdf:RDF></x:xmpmeta>"
        ).encode()

    gain = jpeg(GREY[:10, :12], xmp=xmp('hdrgm:GainMapMax="2" hdrgm:HDRCapacityMax="2"'))
    return jpeg(pixels, xmp=xmp("")) + gain


CLEAN = jpeg(COLOUR)
PIXELS_START = CLEAN.index(b"\xff\xda") + 14
QUIRKS = {
    "padded header": CLEAN.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
    "zero scan fields": CLEAN[: PIXELS_START - 3] + bytes(3) + CLEAN[PIXELS_START:],
    "padded end": CLEAN[:-2] + bytes(40) + CLEAN[-2:],
    "no end marker": CLEAN[:-2],
    "unknown revision": CLEAN.replace(b"JFIF\0\x01", b"JFIF\0\x03"),
    "trailer": CLEAN + b"a phone's film",
    "gain map": with_gain_map(COLOUR),
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_whole_jpeg_is_read_despite_a_quirk_and_a_cut_one_is_not(tmp_path, quirk):
    (path := tmp_path / "a.jpg").write_bytes(QUIRKS[quirk])
    np.testing.assert_array_equal(read_image(path), Image.open(io.BytesIO(CLEAN)), strict=True)
    path.write_bytes(QUIRKS[quirk][: len(CLEAN) - 200])
    assert "truncated" in refusal(path)


def test_a_cut_jpeg_that_was_given_an_end_marker_is_refused(tmp_path):
    (tmp_path / "a.jpg").write_bytes(CLEAN[:-300] + CLEAN[-2:])
    assert "truncated" in refusal(tmp_path / "a.jpg")


def refusal(path):
    with pytest.raises(InputError) as caught:
        read_image(path)
    message = str(caught.value)
    assert message.startswith(f"{path}: ") and "\n" not in message
    return message


@pytest.mark.parametrize(
    "suffix", ["png", "jpg", "tif", "bmp", "gif", "webp", "ppm", "jp2", "avif"]
)
@pytest.mark.parametrize("kept", [0.01, 0.5, 0.95])
def test_truncated_files_are_refused(tmp_path, suffix, kept):
    path = tmp_path / f"cut.{suffix}"
    Image.fromarray(COLOUR).save(path)
    os.truncate(path, int(kept * path.stat().st_size))
    assert "not an image" in refusal(path)


@pytest.mark.parametrize(
    ("name", "make", "reason"),
    [
        ("a.png", lambda path: None, "No such file"),
        ("a.png", lambda path: path.touch(), "empty"),
        ("a.png", lambda path: path.mkdir(), "a folder"),
        ("a.png", lambda path: path.symlink_to(path), "symbolic links"),
        ("a.png", os.mkfifo, "a pipe"),
        ("a.jpg", lambda path: path.write_text("<html>" * 50), "not an image"),
        ("a.txt", lambda path: path.write_text("notes " * 50), "not an image"),
        ("a.null", lambda path: path.write_text("notes"), "not an image"),
        ("a.tif", tiff(np.stack([GREY] * 5)), "a stack of 5"),
        ("a.gif", pillow(GREY, save_all=True, append_images=[PALETTE]), "several frames"),
        ("a.png", pillow(COLOUR, save_all=True, append_images=[PALETTE]), "several frames"),
        ("a.tif", tiff(GREY.astype(np.complex64)), "not pixels"),
    ],
)
def test_other_files_are_refused_with_the_cause(tmp_path, name, make, reason):
    make(tmp_path / name)
    assert reason in refusal(tmp_path / name)


def test_a_huge_picture_is_refused_from_its_header(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "a.png")
    data = bytearray((tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", 17_000, 17_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data + bytes(1 << 20))
    assert "past the limit" in refusal(tmp_path / "a.png")


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_decoding_starts_no_threads_and_lets_python_run(tmp_path):
    big = np.tile(COLOUR, (40, 40, 1))
    tifffile.imwrite(tmp_path / "a.tif", big, compression="zlib", rowsperstrip=16)
    Image.fromarray(big).save(tmp_path / "a.png")
    script = """
import os, sys, threading, time
from spechist import read_image
count = lambda: len(os.listdir("/proc/self/task"))
before = count()
read_image(sys.argv[1])
assert not {"tifffile", "PIL"} & set(sys.modules)
read_image(sys.argv[2])
assert count() == before
import OpenImageIO
decode, ticks, during = OpenImageIO.ImageInput.read_image, [], []
def watched(*arguments):
    start = len(ticks)
    pixels = decode(*arguments)
    during.append(len(ticks) - start)
    return pixels
OpenImageIO.ImageInput.read_image = watched
sys.setswitchinterval(100)  # so that only a released lock lets the other thread tick
reader = threading.Thread(target=lambda: [read_image(sys.argv[1]) for _ in range(3)])
reader.start()
while reader.is_alive():
    ticks.append(time.sleep(0.0002))
assert sum(during)
"""
    subprocess.run(
        [sys.executable, "-c", script, tmp_path / "a.png", tmp_path / "a.tif"], check=True
    )
