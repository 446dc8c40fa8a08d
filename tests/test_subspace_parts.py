"""The performance function, the manifold, the shrinkages and the driver, against definitions."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm, null_space
from scipy.sparse.linalg import aslinearoperator

from spechist.engine.neighbours import Roles, nearest
from spechist.subspace import grassmann, principal
from spechist.subspace.hierarchy import Level, learn
from spechist.subspace.kmeans import cluster, kmeans_levels
from spechist.subspace.performance import Performance, Score
from spechist.subspace.solvers import Annealing, Position, quasi_newton

quick = settings(max_examples=25, deadline=None, derandomize=True)
seeds = st.integers(0, 2**16)


def leave_one_out(n, n_classes=3):
    return Roles(np.arange(n) % n_classes, np.arange(n), n)


def validation(n):
    return Roles(np.arange(n) % 3, np.arange(n // 2, n), n // 2)


def random_basis(random, n, d):
    return grassmann.orthonormal(random.normal(size=(n, d)))


def naive_distances(points, roles):
    """To the nearest of the own class and of another, for each query."""
    for query in roles.queries:
        found = {True: [], False: []}
        for reference in set(range(roles.n_references)) - {query}:
            alike = roles.classes[reference] == roles.classes[query]
            found[bool(alike)].append(np.linalg.norm(points[query] - points[reference]))
        yield min(found[True]), min(found[False])


def naive_performance(points, roles, beta, epsilon):
    rho = np.array([other / (same + epsilon) for same, other in naive_distances(points, roles)])
    return np.mean(1 / (1 + np.exp(-2 * beta * (rho - 1))))


@quick
@given(seeds, st.integers(6, 70), st.integers(1, 20), st.sampled_from([leave_one_out, validation]))
def test_performance_is_equation_2_1(seed, n, d, make_roles):
    points, roles = np.random.default_rng(seed).normal(size=(n, d)), make_roles(n)
    score = Performance(roles, 1.5, 0.1)(points)
    assert score.value == pytest.approx(naive_performance(points, roles, 1.5, 0.1), abs=1e-6)
    assert score.rate == np.mean([same < other for same, other in naive_distances(points, roles)])


def test_performance_tends_to_the_recognition_rate():
    score = Performance(leave_one_out(60), 1e6, 1e-12)(np.random.default_rng(0).random((60, 2)))
    assert 0 < score.rate < 1
    assert score.value == pytest.approx(score.rate)


def test_neighbours_are_the_same_on_threads():
    points, roles = np.random.default_rng(0).random((2500, 3)), leave_one_out(2500)
    found = nearest(points, roles, threads=3)
    np.testing.assert_array_equal(found, nearest(points, roles))
    last = next(naive_distances(points, roles._replace(queries=[2499])))
    np.testing.assert_allclose(np.linalg.norm(points[found[:, -1]] - points[-1], axis=1), last)


@pytest.mark.parametrize("roles", [leave_one_out(18), validation(18)])
def test_gradient_is_equation_2_5(roles):
    random, n, d, step = np.random.default_rng(1), 6, 2, 1e-7
    rows, basis = random.normal(size=(18, n)), random_basis(random, n, d)
    frame = np.hstack([basis, null_space(basis.T)])  # carries the E_ij from the identity to U
    before, A = naive_performance(rows @ basis, roles, 2, 0.05), np.zeros((n, n))
    for i, j in np.ndindex(d, n - d):
        E = np.outer(frame[:, i], frame[:, d + j]) - np.outer(frame[:, d + j], frame[:, i])
        A += (naive_performance(rows @ expm(step * E) @ basis, roles, 2, 0.05) - before) / step * E
    gradient = Position(Performance(roles, 2, 0.05), rows, basis).gradient
    assert np.linalg.norm(gradient) > 0.1
    np.testing.assert_allclose(gradient, A @ basis, atol=1e-4)


@quick
@given(seeds, st.integers(1, 4), st.integers(1, 5))
def test_geodesic_is_the_matrix_exponential(seed, d, spare):
    random = np.random.default_rng(seed)
    basis = random_basis(random, d + spare, d)
    velocity = grassmann.tangent(basis, random.normal(size=basis.shape))
    end = grassmann.geodesic(basis, velocity)
    np.testing.assert_allclose(
        end, expm(velocity @ basis.T - basis @ velocity.T) @ basis, atol=1e-7
    )
    apart = np.linalg.norm(basis @ basis.T - end @ end.T)
    assert grassmann.distance(basis, end) == pytest.approx(apart, abs=1e-7)


@quick
@given(seeds, st.integers(14, 40), st.integers(14, 40), st.integers(5, 12), st.booleans())
def test_shrinkages_are_orthonormal_and_expansion_keeps_f(seed, n_rows, n, size, by_pca):
    random, sizes = np.random.default_rng(seed), [size, 3]
    rows = random.normal(size=(n_rows, n))
    rows -= rows.mean(0)
    if by_pca:
        levels = principal.principal_levels(principal.principal_components(rows), sizes)
    else:
        levels = kmeans_levels(rows, sizes, random)
    performance = Performance(leave_one_out(n_rows), 2, 0.01)
    for above, level, own in zip([rows, levels[0].rows], levels, sizes, strict=True):
        A = aslinearoperator(level.shrinkage) @ np.eye(above.shape[1])
        np.testing.assert_allclose(A @ A.T, np.eye(own), atol=1e-8)
        basis = random_basis(random, own, 2)
        expanded = performance(above @ (level.shrinkage.T @ basis))
        assert expanded.value == pytest.approx(performance(level.rows @ basis).value)


@quick
@given(seeds, st.integers(1, 700), st.integers(1, 9))
def test_clusters_are_of_equal_size(seed, n, factor):
    random, k = np.random.default_rng(seed), -(-n // factor)
    sizes = np.bincount(cluster(random.integers(0, 3, (n, 2)).astype(float), k, random))
    assert len(sizes) == k
    assert np.ptp(sizes) <= 1


@pytest.mark.parametrize("seed", range(5))
def test_kmeans_finds_the_grouping_of_the_thesis_example(seed):
    rows = np.array([[10.0, 30, 10, 80, 30, 80, 10, 80, 30], [15, 35, 15, 70, 35, 70, 15, 70, 35]])
    (level,) = kmeans_levels(rows, [3], np.random.default_rng(seed))
    np.testing.assert_allclose(np.sort(level.rows) / 3**0.5, [[10, 30, 80], [15, 35, 70]])


def test_large_data_gets_its_leading_components(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(60, 50)) * 0.7 ** np.arange(50)
    exact = principal.principal_components(rows)
    monkeypatch.setattr(principal, "LARGEST_EXACT", 20)
    monkeypatch.setattr(principal, "LEADING", 8)
    leading = principal.principal_components(rows)
    np.testing.assert_allclose(leading.variances, exact.variances[:8], rtol=1e-4)
    assert not principal.principal_levels(leading, [8])[0].lossless


def variance(points):
    return Score((points**2).sum(), 2 * points)


@pytest.mark.parametrize("solver", [quasi_newton, Annealing(np.random.default_rng(0), 0.01, 0.95)])
def test_the_driver_maximises_another_objective(solver):
    random = np.random.default_rng(0)
    rows = random.normal(size=(40, 16)) * 0.8 ** np.arange(16) / 6
    levels = [Level(rows), *kmeans_levels(rows, [8, 4], random)]
    basis, histories = learn(variance, levels, random_basis(random, 4, 2), solver, 300)
    assert grassmann.distance(basis, np.linalg.svd(rows)[2][:2].T) < 1e-2
    assert [(own.level, own.size) for own in histories] == [(2, 4), (1, 8), (0, 16)]
    assert histories[1].performance[0] == pytest.approx(histories[0].performance[-1])


def test_annealing_accepts_losses_only_while_hot():
    random = np.random.default_rng(0)
    start = Position(variance, np.diag([1, 0.5, 0.2]), random_basis(random, 3, 1))
    values = [here.score.value for here in islice(Annealing(random, 1.0, 0.9)(start), 400)]
    assert np.diff(values[:50]).min() < -0.01
    assert np.diff(values[300:]).min() > -1e-9
