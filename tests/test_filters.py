import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spechist import InputError, filters

scales = st.floats(2.1, 14)


def coordinates(kernel):
    y, x = np.indices(kernel.shape)
    return x - kernel.shape[1] // 2, y - kernel.shape[0] // 2


def correlation(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


def test_the_standard_bank_is_nine_rings_and_thirty_gabors():
    names = [one.name for one in filters.standard_bank()]
    assert len(set(names)) == 39
    assert (names[8], names[9], names[-1]) == ("LoG(8)", "Gcos(2,0)", "Gcos(12,150)")


@given(scales)
def test_log_follows_equation_1_1(scale):
    kernel = filters.laplacian_of_gaussian(scale).kernel
    x, y = coordinates(kernel)
    published = (x**2 + y**2 - scale**2) * np.exp(-(x**2 + y**2) / scale**2)
    assert correlation(kernel, published) > 0.9999
    assert abs(kernel.sum()) < 1e-12


@given(st.floats(3, 14), st.floats(0, 360), st.sampled_from(["cos", "sin"]))
def test_gabor_follows_equation_1_2(scale, angle, part):
    kernel = filters.gabor(scale, angle, part).kernel
    (x, y), theta = coordinates(kernel), np.radians(angle)
    u, v = x * np.cos(theta) + y * np.sin(theta), -x * np.sin(theta) + y * np.cos(theta)
    published = np.exp(-(4 * u**2 + v**2) / (2 * scale**2) - 2j * np.pi * u / scale)
    assert correlation(kernel, published.real if part == "cos" else published.imag) > 0.999
    assert abs(kernel.sum()) < 1e-12
    assert np.abs(kernel).sum() == pytest.approx(1)


def test_differences_are_along_their_axis():
    assert filters.difference("x").kernel.tolist() == [[0.5, -0.5, 0]]
    assert filters.difference("y", 2).kernel.tolist() == [[0.25], [-0.5], [0.25]]


def test_a_filter_keeps_its_own_copy():
    kernel = np.ones((3, 3))
    one = filters.Filter("box", kernel)
    kernel[:] = 0
    assert one == filters.from_kernel(np.ones((3, 3)), "box")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: filters.Filter("f", np.ones((2, 3))), "odd"),
        (lambda: filters.Filter("f", np.ones(3)), "2-D"),
        (lambda: filters.Filter("f", np.ones((3, 3), complex)), "real"),
        (lambda: filters.Filter("f", np.full((3, 3), np.nan)), "NaN"),
        (lambda: filters.Filter("f", np.ones((1, 1027))), "limit"),
        (lambda: filters.gabor(1e9, 0), "limit"),
        (lambda: filters.gabor(-1, 0), "positive"),
        (lambda: filters.gabor(2, 0, "sin"), "zero at every pixel"),
        (lambda: filters.difference("z"), "along"),
    ],
)
def test_a_bad_filter_is_refused_with_the_cause(make, cause):
    with pytest.raises(InputError, match=cause):
        make()
