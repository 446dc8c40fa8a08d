"""The default classifier's features, against their definitions."""

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mosaics import photograph
from scipy import fft

from spechist.classifier.cues import UNORIENTED, alignment
from spechist.engine.channel_table import KNOTS, SOFTENING
from spechist.features import colour, shape
from spechist.features import texture as texture
from spechist.features.extractor import Extractor
from spechist.features.texture import Wavelets
from spechist.images import Batch, Domain

WAVELETS, TEXTURE, LAYOUT, COLOUR = Wavelets(), texture.Texture(), shape.Layout(), colour.Colour()
FILTERS, FLOOR = WAVELETS.filters, WAVELETS.floor
GRAVEL = (photograph("gravel") / 255).astype(np.float32)


def wavelets(image):
    planes = np.array([naive.response(image, one.kernel) for one in FILTERS[2:]])
    return (planes[::2] + 1j * planes[1::2]).reshape(2, 6, *image.shape)


def energy(responses):
    return np.sqrt(np.mean(np.abs(responses) ** 2, axis=1, keepdims=True))


@pytest.mark.parametrize("masked", [False, True])
def test_texture_channels_follow_their_definitions(masked):
    image = GRAVEL[:37, :45]
    mask = np.indices(image.shape).sum(0) > (30 if masked else -1)
    groups = TEXTURE.groups(image[None], mask[None] if masked else None, 2, WAVELETS, 1.0)
    weights, z = mask.ravel() / mask.sum(), wavelets(image).reshape(2, 6, -1)
    typical = (energy(z) @ weights)[..., None] + FLOOR
    relative = z / (energy(z) + SOFTENING * typical) / 2
    channels = {
        "cosines": relative.real,
        "ranked cosines": np.sort(relative.real, axis=1),
        "contrasts": 1.25 * z.real / (abs(z.real) + typical),
    }
    for name, values in channels.items():
        exact = np.apply_along_axis(naive.soft_histogram, 2, values, KNOTS, weights)
        np.testing.assert_allclose(groups[name][0, 0] ** 2, exact, atol=2e-3)
    np.testing.assert_allclose(
        groups["energies"][0, 0], np.log(abs(z) @ weights + FLOOR), atol=3e-3
    )

    parts = np.concatenate([relative.imag, relative.real]).reshape(24, -1)
    factor = np.linalg.cholesky(parts * weights @ parts.T + 5e-3 * np.eye(24))
    slopes = (factor / np.diag(factor))[np.tril_indices(24, -1)]
    exact = np.append(np.log(np.diag(factor)), slopes)
    np.testing.assert_allclose(groups["phase covariances"][0, 0], exact, atol=5e-3)


def test_phases_are_responses_over_local_energy():
    z = wavelets(GRAVEL[:32, :32])[:1]
    relative = (z / (energy(z) + SOFTENING * (energy(z).mean() + FLOOR)))[0]
    parts, tents = np.stack([relative.real, relative.imag], 1), naive.tents(32, 16)
    ours = LAYOUT.phase_groups(GRAVEL[None, :32, :32], WAVELETS, 1.0)["phases"]
    np.testing.assert_allclose(ours[0], (tents @ parts @ tents.T).reshape(12, 16, 16), atol=5e-3)


@pytest.mark.parametrize("side", [32, 20])
def test_shape_groups_follow_their_definitions(side):
    def shrunk(planes, shape):
        down, across = map(naive.tents, planes.shape[-2:], shape, strict=True)
        return down @ planes @ across.T

    def parts(z):
        return np.stack([z.real, z.imag], 2).reshape(2, 12, *z.shape[2:])

    def relative(z):
        typical = energy(z).mean((2, 3), keepdims=True) + FLOOR
        return parts(z / (energy(z) + SOFTENING * typical))

    def rectified(planes, cells):
        return shrunk(np.maximum([planes, -planes], 0), cells).reshape(-1, *cells)

    image = GRAVEL[:90, :70]
    large = shrunk(image, (2 * side, 2 * side))
    frame = shrunk(large, (side, side))
    z = wavelets(frame)
    typical = 2 * rectified(parts(z), (6, 6)).mean() + FLOOR
    exact = {
        "coarse contrasts": rectified(parts(z), (4, 4)) / typical,
        "medium contrasts": rectified(parts(z), (6, 6)) / typical,
        "edges": rectified(relative(z)[1], (4, 4)),
        "broad edges": rectified(relative(wavelets(shrunk(frame, [side // 2] * 2)))[0], (4, 4)),
        "edges by row": rectified(relative(z), (6, 2)),
        "fine edges by row": rectified(relative(wavelets(large)[..., ::2, ::2])[1], (6, 2)),
    }
    ours = shape.Layout(side).shape_groups(image[None], WAVELETS, 1.0)
    assert ours.keys() == exact.keys()
    for name in exact:
        squares = ours[name].reshape(exact[name].shape) ** 2
        np.testing.assert_allclose(squares, exact[name] + 1e-4, atol=2e-3, err_msg=name)


@pytest.mark.parametrize("bands", [3, 5])
def test_colour_groups_follow_their_definitions(bands):
    def joint(places, bins):
        tents = [
            np.maximum(1 - abs(own * (count - 1) - np.arange(count)[:, None]), 0)
            for own, count in zip(places, bins, strict=True)
        ]
        return np.einsum("ip,jp,kp->ijk", *tents).ravel() / 1024

    def squashed(values, typical):
        return (1 + values / (abs(values) + typical)) / 2

    pixels = np.random.default_rng(0).random((bands, 1024), np.float32)
    grey, opponents = pixels.mean(0), fft.dct(pixels, axis=0)[1:3] / bands
    exact = {
        "colours": joint([grey, *squashed(opponents, 0.1)], (5, 11, 11)),
        "hues": joint([grey, *squashed(opponents / (grey + 0.05), 0.25)], (1, 15, 15)),
    }
    if bands > 3:
        shares = squashed((pixels - grey) / (grey + 0.05), 0.25)
        exact["bands"] = np.hstack([joint([own] * 3, (12, 1, 1)) for own in shares])
    ours = COLOUR.groups(Batch(pixels.reshape(1, bands, 32, 32), None), 1.0)
    assert ours.keys() == exact.keys()
    for name in exact:
        np.testing.assert_allclose(ours[name][0] ** 2, exact[name], atol=1e-6, err_msg=name)


def test_brightness_is_a_soft_histogram():
    ours = COLOUR.brightness(Batch(GRAVEL[None, None, :32, :32], None), 1.0)
    exact = naive.soft_histogram(GRAVEL[:32, :32].ravel(), np.linspace(0, 1, 16), np.ones(1024))
    np.testing.assert_allclose(ours[0] ** 2, exact / 1024, atol=1e-6)


def test_a_quarter_turn_changes_only_the_oriented_groups():
    image = GRAVEL[:64, :64]
    upright, turned = (
        TEXTURE.groups(one[None], None, 2, WAVELETS, 1.0) for one in (image, image.T[::-1])
    )
    moved = {name: np.abs(upright[name] - turned[name]).max() for name in upright}
    assert {name for name, far in moved.items() if far < 5e-3} == set(UNORIENTED)


def test_blocks_of_a_large_image_add_up_to_it():
    whole = TEXTURE.groups(GRAVEL[None], None, 3, WAVELETS, 1.0)
    blocks = texture.Texture(block_side=200).groups(GRAVEL[None], None, 3, WAVELETS, 1.0, threads=2)
    np.testing.assert_allclose(blocks["contrasts"], whole["contrasts"], atol=0.025)


@settings(max_examples=30)
@given(st.integers(1, 150), st.integers(1, 150), st.sampled_from([1, 2, 3, 6]), st.booleans())
def test_any_size_gives_finite_rows_whatever_the_batch(height, width, bands, constant):
    extractor = Extractor.suited_to(Domain(bands, 1.0, (96, 96)), False)
    pixels = np.random.default_rng(0).random((3, bands, height, width), np.float32)
    pixels[1] = 0.5 if constant else pixels[1]
    rows = extractor.rows(extractor.families, Batch(pixels, None))
    assert rows.shape[1] == sum(map(extractor.width, extractor.families))
    assert np.isfinite(rows).all()
    alone = extractor.rows(extractor.families, Batch(pixels[1:2], None), threads=2)
    np.testing.assert_array_equal(alone[0], rows[1])


def test_alignment_tells_one_subject_in_one_frame_from_a_texture():
    def of(images):
        return alignment(
            LAYOUT.shape_groups(np.array(images), WAVELETS, 1.0)["edges"].reshape(20, 24, -1)
        )

    assert of([GRAVEL[i : i + 64, :64] for i in range(0, 440, 22)]) < 0.1
    assert of([GRAVEL[i % 3 : i % 3 + 64, i // 7 : i // 7 + 64] for i in range(20)]) > 0.5


def test_a_blank_image_has_the_least_shape_features():
    for group in LAYOUT.shape_groups(np.zeros((1, 40, 40), np.float32), WAVELETS, 1.0).values():
        np.testing.assert_allclose(group, 0.01, rtol=1e-5)


def test_octaves_grow_with_the_image():
    sides = 1, 87, 89, 177, 353, 705, 5000
    assert [texture.octaves_for((side, side)) for side in sides] == [2, 2, 3, 4, 5, 6, 6]
