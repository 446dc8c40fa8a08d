"""Masks, labels and strokes mean what was drawn, and find their images by name."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw
from scipy.ndimage import binary_dilation, binary_erosion, gaussian_filter

from spechist import InputError, photographs, read_image, slices
from spechist.files.pairing import pair
from spechist.files.reading import decode
from spechist.images import Collection
from spechist.images.raster import Raster
from spechist.images.scribbles import read_scribbles

GREY = read_image(photographs.folder() / "grass" / "grass.png")[:128, :256]
MARKS = np.zeros(GREY.shape, np.uint8)
MARKS[30:100, 40:52], MARKS[60:72, 150:230] = 1, 2
SHADES, PAINTS = np.uint8([0, 128, 255]), np.uint8([[0, 0, 0], [0, 0, 255], [255, 0, 0]])
DISC = np.hypot(*(np.indices(GREY.shape) - 64)) < 45
equal = np.testing.assert_array_equal


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(pixels, name="a.png", palette=None, **options):
    image = Image.fromarray(pixels)
    if palette is not None:
        image.putpalette(np.uint8(palette).tobytes())
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    image.save(name, **options)
    return name


def labels_of(source, image=GREY):
    found = read_scribbles(source, Raster.of(image))
    (marks,) = found.marks.values()
    return np.append(0, found.values)[marks]


def mask_of(path):
    return Collection.of([GREY], [path]).picture(0).mask


def blurred(pixels, sigma):
    return gaussian_filter(pixels.astype(float), sigma, axes=(0, 1)).round().astype(np.uint8)


def through_jpeg(pixels):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=85)
    return np.asarray(Image.open(buffer))


def assert_the_two_strokes(found):
    """Nothing outside them is labelled, and most of each is."""
    assert len(values := np.unique(found)) == 3
    for number in 1, 2:
        assert not (found == values[number])[~binary_dilation(number == MARKS)].any()
        assert np.mean(found[number == MARKS] == values[number]) > 0.3


@pytest.mark.parametrize("suffix", ["png", "gif", "bmp", "tif"])
def test_palette_labels_keep_their_numbers(suffix):
    palette = [[255, 255, 255], [200, 0, 0], [0, 0, 0], [1, 1, 1], [0, 90, 0]]
    name = saved(MARKS * 2, f"a.{suffix}", palette, optimize=False)
    equal(labels_of(name), MARKS * 2)
    equal(mask_of(name), MARKS > 0)


@pytest.mark.parametrize("kind", ["u1", "u2"])
def test_an_inverting_table_changes_nothing(kind):
    tifffile.imwrite("a.tif", MARKS.astype(kind), photometric="miniswhite")
    equal(labels_of("a.tif"), MARKS)
    equal(mask_of("a.tif"), MARKS > 0)


@pytest.mark.parametrize("maxval", [2, 3, 200, 255, 1000, 65535])
@pytest.mark.parametrize("plain", [False, True])
def test_a_pgm_keeps_its_numbers_whatever_its_maxval(maxval, plain):
    labels = np.where(MARKS == 2, maxval, MARKS.astype(int))
    text, raw = " ".join(map(str, labels.flat)), labels.astype(">u2" if maxval > 255 else "u1")
    header = b"P%d\n# labels\n256 128\n%d\n" % (2 if plain else 5, maxval)
    Path("a.pgm").write_bytes(header + (f"{text}\n".encode() if plain else raw.tobytes()))
    equal(decode("a.pgm", stored=True).pixels[..., 0], labels)
    assert list(read_scribbles("a.pgm", Raster.of(GREY)).values) == [1, maxval]
    assert read_image("a.pgm").max() == (255 if maxval < 256 else 65535)  # a picture is stretched


def test_strokes_that_an_editor_reduced_to_a_palette_are_strokes():
    equal(labels_of(saved(np.uint8([2, 1, 0])[MARKS], palette=PAINTS[::-1])), MARKS)
    black = saved(np.uint8([2, 0, 1])[MARKS], palette=[[0] * 3, [9] * 3, [5] * 3], transparency=2)
    equal(labels_of(black), MARKS)


@pytest.mark.parametrize("paints", [SHADES, PAINTS])
@pytest.mark.parametrize("sigma", [0.4, 1, 1.5])
def test_a_soft_brush_on_black_makes_no_classes(paints, sigma):
    assert_the_two_strokes(labels_of(saved(blurred(paints[MARKS], sigma))))


def test_a_soft_or_translucent_brush_on_a_layer_ends_where_it_is_half_as_strong():
    colours = np.where(np.indices(GREY.shape)[1, ..., None] < 100, PAINTS[1], PAINTS[2])
    alpha = blurred(np.uint8([0, 255, 70])[MARKS], 3)
    assert_the_two_strokes(labels_of(saved(np.dstack([colours, alpha]))))


@pytest.mark.parametrize("paints", [SHADES, PAINTS])
@pytest.mark.parametrize("spoil", [through_jpeg, lambda pixels: blurred(pixels, 5)])
def test_a_spoilt_drawing_gives_its_classes_or_is_refused(paints, spoil):
    try:
        found = labels_of(saved(spoil(paints[MARKS])))
    except InputError as error:
        assert "hard, opaque brush" in str(error)
    else:
        assert_the_two_strokes(found)


@pytest.mark.parametrize("under", [(0, 0, 0, 0), "black", GREY])
def test_thin_antialiased_strokes_give_their_colours(under):
    layer, colours = Image.new("RGBA", (4 * 256, 4 * 128)), ["#00ff00", "#ff0000", "#ff8000"]
    for place, colour in enumerate(colours):
        ImageDraw.Draw(layer).line([(90 + 300 * place, 30), (230 + 300 * place, 480)], colour, 16)
    paper = Image.fromarray(under) if under is GREY else Image.new("RGBA", (256, 128), under)
    drawn = Image.alpha_composite(paper.convert("RGBA"), layer.reduce(4))
    assert read_scribbles(saved(np.asarray(drawn)), Raster.of(GREY)).names == colours


def test_an_undrawn_layer_may_be_allowed():
    assert not read_scribbles(saved(0 * MARKS), Raster.of(GREY), blank_ok=True).marks


def test_scribbles_in_a_jpeg_are_refused():
    with pytest.raises(InputError, match="lossy"):
        labels_of(saved(SHADES[MARKS], "a.jpg"))


@pytest.mark.parametrize("sigma", [0, 1])
@pytest.mark.parametrize("image", [GREY, np.dstack([GREY, GREY[::-1], GREY // 2])])
def test_strokes_on_a_copy_of_the_picture_are_found(image, sigma):
    cover = blurred(np.uint8(255) * (MARKS > 0), sigma)[..., None] / 255
    painted = (1 - cover) * np.atleast_3d(image) + blurred(PAINTS[MARKS], sigma)
    assert_the_two_strokes(labels_of(saved(painted.round().clip(0, 255).astype("u1")), image))


def test_strokes_on_another_rendering_of_the_picture_are_refused():
    painted = np.where(MARKS[..., None] > 0, PAINTS[MARKS], GREY[..., None] // 2 + 9)
    with pytest.raises(InputError, match="transparent layer"):
        labels_of(saved(painted))


@pytest.mark.parametrize("values", [[1, 2, 3], [85, 170, 255]])
def test_a_full_mask_keeps_its_thin_class(values):
    full = np.uint8(values)[DISC.astype(int) + binary_erosion(DISC)]
    equal(labels_of(saved(full)), full)
    equal(
        labels_of(saved(np.dstack([full, 0 * full, 0 * full]))), np.searchsorted(values, full) + 1
    )


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("a.jpg", DISC * np.uint8(255)),
        ("a.webp", DISC * np.uint8(255)),
        ("a.jpg", DISC[..., None] * PAINTS[2]),
        ("a.png", through_jpeg(DISC * np.uint8(255))),
        ("a.png", blurred(DISC * 255, 4)),
        ("a.png", np.dstack([0 * GREY + 255, blurred(DISC * 255, 4)])),
    ],
)
def test_a_soft_or_noisy_mask_lets_no_outside_pixels_in(name, pixels):
    found = mask_of(saved(pixels, name))
    assert found[binary_erosion(DISC)].all() and not found[~binary_dilation(DISC)].any()


def test_every_object_of_a_numbered_mask_counts():
    rows, columns = np.indices(GREY.shape) // 16
    objects = ((16 * rows + columns) * DISC).astype(np.uint8)
    equal(mask_of(saved(objects)), objects > 0)


def test_masks_pair_by_name_and_then_by_folder():
    names = ["a.jpg", "b.png", "c.1.png", "D.png", "cut/0.png", "dent/0.png", "none.png"]
    masks = ["a.png", "b_mask.png", "c.1.png.tif", "d-GT.png", "cut/0_mask.png", "dent/0_mask.png"]
    images = [saved(GREY, f"images/{name}") for name in names]
    expected = [str(Path(saved(MARKS, f"masks/{name}"))) for name in masks]
    assert pair(images, "masks") == [*expected, None]
    assert pair(images[:1], expected[3]) == [expected[3]]


@pytest.mark.parametrize(
    ("extra", "cause"), [("z.png", "no image"), ("a_mask.png", "both"), ("0.png", "alike")]
)
def test_a_mask_that_cannot_be_placed_is_an_error(extra, cause):
    images = [saved(GREY, name) for name in ("a.png", "cut/0.png", "dent/0.png")]
    saved(MARKS, "masks/a.png"), saved(MARKS, f"masks/{extra}")
    with pytest.raises(InputError, match=cause):
        pair(images, "masks")


def test_a_stack_pairs_with_a_stack_or_with_named_slices():
    tifffile.imwrite("a.tif", np.stack([GREY] * 2), imagej=True, metadata={"axes": "ZYX"})
    tifffile.imwrite("b.tif", np.stack([MARKS] * 2))
    assert pair(slices("a.tif"), "b.tif") == slices("b.tif")
    one = saved(MARKS, "masks/a_z2_labels.png")
    assert pair(slices("a.tif"), "masks") == pair(slices("a.tif"), one) == [None, str(Path(one))]
    with pytest.raises(InputError, match="like a_z1"):
        pair(slices("a.tif"), saved(MARKS, "b.png"))


@pytest.mark.parametrize(
    ("bits", "row", "numbers"), [(2, b"\x1b", [0, 1, 2, 3]), (4, b"\x01\x2f", [0, 1, 2, 15])]
)
def test_a_grey_png_of_few_bits_keeps_its_numbers(tmp_path, bits, row, numbers):
    header = struct.pack(">IIBBBBB", 4, 1, bits, 0, 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(b"\0" + row), b"IEND"
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    (tmp_path / "labels.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    assert decode(tmp_path / "labels.png", stored=True).pixels.ravel().tolist() == numbers
