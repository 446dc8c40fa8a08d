"""Both methods of synthesis, against slow references and as users call them."""

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage, signal

from spechist import InputError, SpectralHistogram, filters, read_image, synthesize
from spechist.cli import main
from spechist.files.writing import write_image
from spechist.synthesis import gibbs
from spechist.synthesis.ensemble import Canvas, Ensemble, Exemplar
from spechist.synthesis.gradient import Loss

FEW = [filters.laplacian_of_gaussian(1), filters.gabor(4, 30), filters.gabor(4, 120, "sin")]
KERNELS = [np.ones((1, 1)), *(np.random.default_rng(0).normal(size=s) for s in [(3, 5), (13, 7)])]
METHODS = pytest.mark.parametrize("method", ["gradient", "gibbs"])


def blobs(shape=(32, 32), seed=0):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), (1, 2))
    return (127 + 100 * np.tanh(smooth / smooth.std())).astype(np.uint8)


def quick(image, **options):
    return synthesize(image, **{"filters": FEW, "random_state": 0, "steps": 15, **options})


def responses(plane):
    padded = (np.pad(plane, [(n // 2, n // 2) for n in k.shape], "symmetric") for k in KERNELS)
    return np.array([signal.convolve(p, k, "valid") for p, k in zip(padded, KERNELS, strict=True)])


def setting(shape, bands=1, tileable=False):
    rng = np.random.default_rng(1)
    example = Exemplar(rng.random((bands, 12, 12), "f4"), np.ones((12, 12), bool), KERNELS, 1)
    return example, Canvas(rng.random((bands, *shape), "f4"), np.ones(shape, bool), tileable)


def counts(plane, edges):
    pairs = zip(edges, responses(plane), strict=True)
    return np.array([np.bincount(np.searchsorted(e, r.ravel()), minlength=5) for e, r in pairs])


ENERGIES = {
    "chi2": lambda a, b: (a - b) ** 2 / np.maximum(a + b, 0.5),
    "kl": lambda a, b: (a - b) * np.log((a + 0.5) / (b + 0.5)),
    "l1": lambda a, b: np.abs(a - b),
}


@pytest.mark.parametrize("distance", gibbs.DISTANCES)
@pytest.mark.parametrize(("shape", "y", "x"), [((20, 17), 9, 8), ((20, 17), 0, 15), ((3, 2), 1, 0)])
def test_sampler_gives_each_level_its_energy(distance, shape, y, x):
    example, canvas = setting(shape)
    ensemble = Ensemble(example, 5)
    sampler = gibbs.Sampler(ensemble, canvas, distance)
    plane, now = sampler.image[0].astype(float), sampler.levels[y, x]
    noise = np.zeros((1, gibbs.LEVELS))
    sampler._sample_column(x, np.array([y]), noise)
    energies = []
    for plane[y, x] in np.linspace(example.pixels.min(), example.pixels.max(), gibbs.LEVELS):
        found = counts(plane, ensemble.edges[0])
        energies.append(ENERGIES[distance](found, ensemble.histograms[0] * plane.size).sum())
    np.testing.assert_allclose(
        sampler._sample_column.leading.value[2].energies, energies - energies[now], atol=1e-3
    )
    assert energies[sampler.levels[y, x]] == pytest.approx(min(energies), abs=1e-3)


def test_a_lone_pixel_follows_the_gibbs_distribution():
    example, canvas = setting((6, 6))
    canvas.free[:] = np.arange(36).reshape(6, 6) == 14
    sampler, rng = gibbs.Sampler(Ensemble(example, 5), canvas, "l1"), np.random.default_rng(0)
    drawn = [(sampler.sweep(4, rng), sampler.levels[2, 2])[1] for _ in range(4000)]
    weights = np.exp(-sampler._sample_column.leading.value[2].energies / 4)
    assert weights.max() > 3 * weights.min()
    shares = np.bincount(drawn, minlength=gibbs.LEVELS) / len(drawn)
    assert np.abs(shares - weights / weights.sum()).sum() < 0.1


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.tuples(st.integers(1, 20), st.integers(1, 20)))
def test_responses_and_counts_follow_the_pixels(shape):
    example, canvas = setting(shape)
    ensemble = Ensemble(example, 5)
    sampler = gibbs.Sampler(ensemble, canvas, "chi2")
    sampler.sweep(50, np.random.default_rng(0))
    np.testing.assert_allclose(sampler.state.responses, responses(sampler.image[0]), atol=0.02)
    assert np.abs(sampler.state.counts - counts(sampler.image[0], ensemble.edges[0])).sum() <= 2


@pytest.mark.parametrize("tileable", [False, True])
@pytest.mark.parametrize(("shape", "bands"), [((30, 23), 1), ((4, 5), 1), ((9, 16), 3)])
def test_gradient_matches_finite_differences(shape, bands, tileable):
    example, canvas = setting(shape, bands, tileable)
    canvas.free[0] = False
    objective = Loss(example, canvas)
    position, direction = np.random.default_rng(0).normal(size=(2, bands * canvas.free.size))
    slope = objective(position)[1]
    direction += slope / slope.std()
    rise = objective(position + 1e-3 * direction)[0] - objective(position - 1e-3 * direction)[0]
    # The weights follow the ranks, so the loss also steps a little wherever two responses swap.
    assert rise / 2e-3 == pytest.approx(slope @ direction, rel=0.05)


@pytest.mark.parametrize(("method", "steps", "most"), [("gradient", 60, 0.05), ("gibbs", 30, 0.1)])
def test_result_is_a_new_image_with_the_examples_histograms(method, steps, most):
    example, bank = blobs((48, 48)), [filters.intensity(), *FEW]
    result = quick(example, method=method, steps=steps)
    rows = SpectralHistogram(bank).fit([example]).transform([example, result.image])
    assert np.abs(rows[0] - rows[1]).sum() / len(bank) < most + 0.02
    assert result.history[-1] < most < 0.5 < result.history[0]
    a, b = (np.fft.rfft2((one - one.mean()) / one.std()) for one in (example, result.image))
    assert np.fft.irfft2(a * b.conj()).max() / example.size < 0.5


def test_colours_stay_related():
    shade = blobs()[..., None] / 255
    example = shade * [0.9, 0.5, 0.1] + 0.1 * blobs(seed=1)[..., None] / 255 * [0, 1, 0]
    result = quick(example, size=(40, 56), steps=40)
    assert result.image.shape == (40, 56, 3)
    correlations = [np.corrcoef(one.reshape(-1, 3).T) for one in (example, result.image)]
    np.testing.assert_allclose(*correlations, atol=0.02)
    assert result.history[-1] < 0.08
    assert quick(example, method="gibbs", steps=1).image.shape == (32, 32)


def test_only_tileable_images_have_no_seam():
    def seam(tileable):
        image = quick(blobs(), size=64, tileable=tileable, filters=None).image.astype(float)
        return np.abs(image[:, 0] - image[:, -1]).mean() / np.abs(np.diff(image)).mean()

    assert seam(True) < 1.5 < 2 < seam(False)


@METHODS
@pytest.mark.parametrize("surroundings", [None, blobs((28, 40), 5)])
def test_pixels_outside_the_region_are_kept(method, surroundings):
    around = blobs() if surroundings is None else surroundings
    region = np.zeros(around.shape, bool)
    region[5:25, 8:30] = True
    result = quick(blobs(), method=method, region=region, surroundings=surroundings, steps=5)
    np.testing.assert_array_equal(result.image[~region], around[~region])
    assert (result.image[region] != around[region]).mean() > 0.9


def test_the_noise_of_a_jpeg_mask_is_no_part_of_the_region(tmp_path):
    around, region = blobs(), np.hypot(*np.ogrid[-16:16, -16:16]) < 9
    Image.fromarray(region * np.uint8(255)).save(tmp_path / "region.jpg", quality=80)
    result = quick(around, region=tmp_path / "region.jpg", steps=2)
    np.testing.assert_array_equal(result.image[~region], around[~region])
    assert result.history[-1] < result.history[0] / 2


@METHODS
def test_the_seed_alone_decides(method):
    one, two = (quick(blobs(), method=method, steps=2, filters=None, n_jobs=n) for n in (1, 3))
    np.testing.assert_array_equal(one.image, two.image)
    other = quick(blobs(), method=method, steps=2, filters=None, random_state=1)
    assert (other.image != one.image).mean() > 0.5


@METHODS
@pytest.mark.parametrize(
    "example",
    [
        blobs().astype(np.uint16) * 16,
        blobs().astype(np.int64) - 300,
        blobs() * np.float32(1e6),
        blobs() * 1e-12,
        blobs() > 127,
        blobs()[:1],
        blobs()[:2, :1],
        np.full((1, 1), 0.3),
        np.full((9, 9), 255, np.uint8),
    ],
)
def test_type_and_range_are_the_examples(method, example):
    result = quick(example, method=method, steps=3, size=(10, 12))
    assert (result.image.dtype, result.image.shape) == (example.dtype, (10, 12))
    slack = 1e-6 * float(np.abs(example).max())
    assert (
        example.min() - slack <= result.image.min() <= result.image.max() <= example.max() + slack
    )
    assert np.isfinite(result.history).all()


def test_masked_pixels_do_not_count():
    example = np.ma.masked_array(blobs(), np.zeros((32, 32)))
    example.data[:8], example.mask[:8] = 255, True
    assert quick(example).image.max() <= example.max() < 255


def test_stops_at_the_tolerance_and_reports_each_step():
    heard = []
    history = quick(blobs(), tolerance=0.3, progress=heard.append).history
    assert history[-1] <= 0.3 < history[-2]
    assert sum(heard) == len(history) - 1


@pytest.mark.parametrize("schedule", gibbs.SCHEDULES)
def test_schedules_cool(schedule):
    shares = gibbs.SCHEDULES[schedule](np.arange(20))
    assert shares[0] > 0.9
    assert (np.diff(shares) < 0).all()
    assert 0 <= shares[-1] < 0.25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "magic"}, "gradient, gibbs"),
        ({"size": 0}, "size"),
        ({"size": (1, 2, 3)}, "size"),
        ({"size": 100_000}, "limit"),
        ({"steps": 0}, "steps"),
        ({"temperature": float("nan")}, "temperature"),
        ({"random_state": -1}, "random_state"),
        ({"filters": [np.ones((3, 3))]}, "Filter"),
        ({"method": "gibbs", "tileable": True}, "tileable"),
        ({"region": np.ones((5, 5))}, "shape"),
        ({"region": np.zeros((32, 32))}, "no pixel"),
        ({"region": np.ones((32, 32)), "size": 8}, "size"),
        ({"surroundings": blobs()}, "region"),
        ({"region": np.ones((32, 32)), "surroundings": blobs() * 1.0}, "scale"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(InputError, match=message):
        quick(blobs(), **options)


def test_command_writes_the_image_and_spares_its_input(tmp_path):
    source, target = tmp_path / "example.png", tmp_path / "new.png"
    write_image(source, blobs())

    def run(*words):
        return CliRunner().invoke(main, ["synthesize", str(source), *map(str, words)])

    assert "24 x 16" in run("-o", target, "--size", "24x16", "--steps", 3).stdout
    expected = synthesize(source, size=(16, 24), steps=3, random_state=0).image
    np.testing.assert_array_equal(read_image(target), expected)
    assert run("-o", target, "--method", "gibbs", "--size", 8, "--distance", "kl").exit_code == 0
    for words in (["-o", source], ["-o", target, "--size", "big"], ["-o", target, "--distance=l1"]):
        refused = run(*words)
        assert refused.exit_code
        assert refused.stderr.count("\n") == 1
    np.testing.assert_array_equal(read_image(source), blobs())
