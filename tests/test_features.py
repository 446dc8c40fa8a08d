"""The default classifier's features, against their definitions."""

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mosaics import photograph

from spechist.classifier.cues import UNORIENTED, alignment
from spechist.engine.kernels.channel_table import KNOTS, SOFTENING
from spechist.features import colour, texture
from spechist.features import shape as layout
from spechist.features.extractor import Describer
from spechist.features.wavelets import FILTERS, FLOOR
from spechist.images import Batch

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
    groups = texture.texture_groups(image[None], mask[None] if masked else None, 2, 1.0)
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
    ours = layout.phase_groups(GRAVEL[None, :32, :32], 1.0)["phases"]
    np.testing.assert_allclose(ours[0], (tents @ parts @ tents.T).reshape(12, 16, 16), atol=5e-3)


def test_brightness_is_a_soft_histogram():
    ours = colour.brightness(Batch(GRAVEL[None, None, :32, :32], None), 1.0)
    exact = naive.soft_histogram(GRAVEL[:32, :32].ravel(), np.linspace(0, 1, 16), np.ones(1024))
    np.testing.assert_allclose(ours[0] ** 2, exact / 1024, atol=1e-6)


def test_a_quarter_turn_changes_only_the_oriented_groups():
    image = GRAVEL[:64, :64]
    upright, turned = (
        texture.texture_groups(one[None], None, 2, 1.0) for one in (image, image.T[::-1])
    )
    moved = {name: np.abs(upright[name] - turned[name]).max() for name in upright}
    assert {name for name, far in moved.items() if far < 5e-3} == set(UNORIENTED)


def test_blocks_of_a_large_image_add_up_to_it(monkeypatch):
    whole = texture.texture_groups(GRAVEL[None], None, 3, 1.0)
    monkeypatch.setattr(texture, "BLOCK_SIDE", 200)
    blocks = texture.texture_groups(GRAVEL[None], None, 3, 1.0, threads=2)
    np.testing.assert_allclose(blocks["contrasts"], whole["contrasts"], atol=0.025)


@settings(max_examples=30)
@given(st.integers(1, 150), st.integers(1, 150), st.sampled_from([1, 2, 3, 6]), st.booleans())
def test_any_size_gives_finite_rows_whatever_the_batch(height, width, bands, constant):
    describer = Describer(bands, 3, 1.0, False)
    pixels = np.random.default_rng(0).random((3, bands, height, width), np.float32)
    pixels[1] = 0.5 if constant else pixels[1]
    rows = describer.rows(describer.families, Batch(pixels, None))
    assert rows.shape[1] == sum(map(describer.width, describer.families))
    assert np.isfinite(rows).all()
    alone = describer.rows(describer.families, Batch(pixels[1:2], None), threads=2)
    np.testing.assert_array_equal(alone[0], rows[1])


def test_alignment_tells_one_subject_in_one_frame_from_a_texture():
    def of(images):
        return alignment(layout.shape_groups(np.array(images), 1.0)["edges"].reshape(20, 24, -1))

    assert of([GRAVEL[i : i + 64, :64] for i in range(0, 440, 22)]) < 0.1
    assert of([GRAVEL[i % 3 : i % 3 + 64, i // 7 : i // 7 + 64] for i in range(20)]) > 0.5
