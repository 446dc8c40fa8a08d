"""Copies are found without being told, and look-alikes are not taken for them."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy.ndimage import shift

from spechist import photographs, read_image
from spechist.images import Collection, Workers, survey
from spechist.images.copies import copy_groups

PHOTOS = [read_image(photographs.folder() / name / f"{name}.png") for name in ("brick", "grass")]
TILES = [photo[y : y + 80, x : x + 96] for photo in PHOTOS for y in (0, 99) for x in (0, 99, 200)]


def recompressed(image, quality=70):
    image.save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(buffer)


COPIES = {
    "recompressed": recompressed,
    "halved": lambda image: image.reduce(2),
    "enlarged": lambda image: image.resize((130, 108)),
    "mirrored": lambda image: recompressed(ImageOps.mirror(image)),
    "turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
}


def groups_of(images):
    return survey(Collection.of([np.asarray(one) for one in images]), Workers(1)).groups


@pytest.mark.parametrize("kinds", [[kind] for kind in COPIES] + [list(COPIES)])
def test_copies_share_their_originals_group(kinds):
    copies = [COPIES[kind](Image.fromarray(tile)) for kind in kinds for tile in TILES]
    groups = groups_of(TILES + copies).reshape(-1, len(TILES))
    assert (groups == groups[0]).all() and len(set(groups[0])) == len(TILES)


def test_copies_of_dim_images_are_found():
    dim = [tile * np.uint16(4) for tile in TILES]
    groups = groups_of(dim + [tile[::-1] + np.uint16(1) for tile in dim]).reshape(2, -1)
    assert (groups == groups[0]).all() and len(set(groups[0])) == len(TILES)


@pytest.mark.parametrize("count", [2, 30])
def test_parts_in_one_fixture_are_not_copies(count):
    random = np.random.default_rng(0)
    disc = 60.0 + 120 * (np.hypot(*(np.indices((256, 256)) - 110)) < 80)
    parts = [
        shift(disc, random.normal(0, 2, 2), order=1, mode="nearest") * random.normal(1, 0.01)
        + random.normal(0, 2, disc.shape)
        for _ in range(count)
    ]
    assert len(set(groups_of([*np.uint8(parts), *TILES]))) == count + len(TILES)


def test_blank_images_are_not_copies():
    assert len(set(groups_of(np.random.default_rng(0).integers(99, 102, (20, 32, 32), "u1")))) == 20


def test_groups_join_known_ones_whatever_the_order():
    images = [*TILES[:4], TILES[0][::-1], TILES[3]]
    known, order = np.array([0, 1, 2, 3, 1, 4]), [3, 5, 0, 4, 2, 1]
    surveyed = survey(Collection.of(images), Workers(1))
    groups = copy_groups(surveyed.fingerprints, surveyed.digests, known)
    assert [groups.tolist().index(group) for group in groups] == [0, 0, 2, 3, 0, 3]
    shuffled = copy_groups(surveyed.fingerprints[order], surveyed.digests[order], known[order])
    np.testing.assert_array_equal(shuffled, groups[order])
