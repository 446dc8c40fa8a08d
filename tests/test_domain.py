"""Images on another scale, or with other bands, than the training images."""

from itertools import product

import numpy as np
import pytest

from spechist import InputError, SpectralHistogram, filters
from spechist.images import Collection, Workers, map_batches, survey

RNG = np.random.default_rng(0)
GREY = RNG.integers(0, 256, (20, 20, 24), np.uint8)
COLOUR = RNG.integers(0, 256, (20, 20, 24, 3), np.uint8)
ONE = Workers(1)

#: Ways to keep an 8-bit picture, with the value that white has once it is read.
FORMS = {
    "uint8": (lambda x: x, 1),
    "uint16": (lambda x: x * np.uint16(257), 1),
    "float to 1": (lambda x: x / 255, 1),
    "float to 255": (lambda x: x * 1.0, 255),
    "int64": (lambda x: x.astype(np.int64), 255),
    "lists": (lambda x: x.tolist(), 255),
    "12 bits in 16": (lambda x: x * np.uint16(16), 1 / 16),
    "8 bits in 16": (lambda x: x.astype(np.uint16), 1 / 257),
    "float to 65535": (lambda x: x * 257.0, 65535),
}
#: All but the two that one dim camera could both have taken.
PAIRS = [pair for pair in product(FORMS, repeat=2) if {*pair} != {"12 bits in 16", "8 bits in 16"}]


def domain_of(images):
    return survey(Collection.of(images), ONE).domain


def read(images, domain):
    return np.array(map_batches(lambda b, _: b.pixels, Collection.of(images), domain, ONE))


@pytest.mark.parametrize(("trained", "given"), PAIRS)
def test_a_scale_is_read_rightly_or_refused(trained, given):
    (old, old_white), (new, new_white) = FORMS[trained], FORMS[given]
    domain, mixed = domain_of(old(GREY)), [*old(GREY[:15]), *new(GREY[15:])]
    if old_white == new_white:
        np.testing.assert_array_equal(read(new(GREY), domain), read(old(GREY), domain))
        assert domain_of(mixed) == domain
    else:
        with pytest.raises(InputError, match=r"^image 0: .*one scale"):
            read(new(GREY), domain)
        with pytest.raises(InputError, match="one scale"):
            domain_of(mixed)


@pytest.mark.parametrize("form", FORMS)
def test_dark_and_black_pictures_are_accepted(form):
    store, white = FORMS[form]
    dark = np.array([GREY[0] // 40, GREY[0] * 0])
    found = read(store(dark), domain_of(store(GREY)))
    np.testing.assert_allclose(found[:, 0], dark / 255 * white, rtol=0.01)
    assert domain_of([*store(GREY), *store(dark)]) == domain_of(store(GREY))


@pytest.mark.parametrize("form", ["uint8", "uint16", "float to 1", "12 bits in 16"])
def test_bright_pictures_are_accepted_after_dark_ones(form):
    store, white = FORMS[form]
    assert read(store(GREY), domain_of(store(GREY // 20))).max() == pytest.approx(white, rel=0.01)


def test_a_16_bit_camera_may_be_dark_or_have_a_hot_pixel_but_not_be_stretched():
    deep = RNG.integers(0, 1 << 16, GREY.shape, np.uint16)
    assert read(deep // 30, domain_of(deep)).max() < 1 / 16
    hot = deep // 30
    hot[:, 0, 0] = 65000
    assert read(hot, domain_of(deep // 30)).max() > 0.99
    with pytest.raises(InputError, match="one scale"):
        read(deep, domain_of(deep // 30))


def test_standardised_and_overshooting_floats_are_accepted():
    normal = RNG.normal(size=GREY.shape) * np.linspace(0.4, 1.2, len(GREY))[:, None, None]
    assert domain_of(normal).scales == ("raw", "unit")
    assert read(normal[:1], domain_of(normal[-5:])).max() < 2
    assert read(GREY / 200, domain_of(GREY)).max() > 1.2


def test_dim_data_gives_the_features_that_it_would_at_full_range():
    dim = RNG.integers(0, 4096, GREY.shape, np.uint16)
    model = SpectralHistogram(filters.standard_bank()[::8])
    np.testing.assert_array_equal(model.fit_transform(dim), model.fit_transform(dim * 16))


def test_the_few_on_another_scale_are_the_ones_named():
    with pytest.raises(InputError, match=r"^2 images cannot be used: image 20: .* \| image 21: "):
        domain_of([*GREY, *(GREY[:2] * 1.0)])


def test_new_training_images_are_checked_against_a_model_s_domain():
    images = Collection.of([GREY[0], GREY[1] * 1.0, GREY[2] * 1.0])
    with pytest.raises(InputError, match=r"image 1: .*image 2: "):
        survey(images, ONE, domain_of(GREY))


def test_colour_becomes_luminance_for_a_grey_model():
    domain = domain_of(GREY)
    expected = COLOUR @ [0.299, 0.587, 0.114] / 255
    np.testing.assert_allclose(read(COLOUR, domain)[:, 0], expected, atol=1e-6)
    np.testing.assert_array_equal(read(np.stack([GREY] * 3, 3), domain), read(GREY, domain))


def test_grey_is_refused_by_a_model_that_has_seen_only_colour():
    with pytest.raises(InputError, match="image 0: grey, but the training images are in colour"):
        read(GREY, domain_of(COLOUR))


@pytest.mark.parametrize("training", [np.stack([GREY] * 3, 3), [*COLOUR, GREY[0]]])
def test_grey_is_taken_by_a_colour_model_that_has_seen_it(training):
    domain = domain_of(training)
    np.testing.assert_array_equal(read(GREY, domain), read(np.stack([GREY] * 3, 3), domain))
    assert domain.bands == 3


@pytest.mark.parametrize(
    ("colour", "grey", "labels", "bands"),
    [
        (9, 1, None, 3),
        (6, 4, None, 3),
        (2, 8, None, 1),
        (3, 1, "aaab", 3),
        (4, 8, "aabbccccdddd", 3),
        (6, 4, "aaabbbaabb", 3),
        (6, 4, "aaaaaabbbb", 1),
        (2, 8, "abaaaabbbb", 1),
    ],
)
def test_a_mix_of_grey_and_colour_keeps_colour_that_may_matter(colour, grey, labels, bands):
    images = Collection.of([*COLOUR[:colour], *GREY[:grey]])
    assert survey(images, ONE, labels=labels and np.array([*labels])).domain.bands == bands


@pytest.mark.parametrize(("kind", "marker"), [("i2", -32768), ("f4", -3e9), ("i4", 2**31 - 1)])
def test_the_image_with_a_no_data_marker_is_the_one_named(kind, marker):
    images = (GREY[:6] // 2).astype(kind)
    images[2, 0, 0] = marker
    with pytest.raises(InputError, match=r"^image 2: "):
        domain_of(images)


@pytest.mark.parametrize(("trained", "given"), [(3, 4), (4, 3), (1, 2), (6, 1), (1, 6)])
def test_other_bands_are_refused(trained, given):
    old, new = (RNG.random((5, 20, 24, bands)) for bands in (trained, given))
    with pytest.raises(InputError, match=f"{given} bands, but the training images have {trained}"):
        read(new, domain_of(old))
    with pytest.raises(InputError, match=f"^image 5: {given} bands"):
        domain_of([*old, new[0]])


def test_the_range_of_training_sizes_is_kept():
    domain = domain_of([np.zeros(shape) for shape in [(4, 9), (30, 20), (100, 400)]])
    assert (domain.shape, domain.sides) == ((30, 20), (6, 200))
