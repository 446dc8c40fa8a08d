"""The Grassmann manifold, with a subspace held as an n x d basis of orthonormal columns.

The thesis writes a direction as an n x n skew-symmetric matrix A. Only ``A @ basis`` ever acts,
so a direction here is that n x d tangent vector, and each operation costs O(n d^2).
"""

import numpy as np


def tangent(basis: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The part of a direction that moves the subspace, rather than the basis within it."""
    return direction - basis @ (basis.T @ direction)


def retraction(basis: np.ndarray, tangent_vector: np.ndarray) -> np.ndarray:
    """The orthonormal basis nearest to ``basis + tangent_vector``."""
    moved = basis + tangent_vector
    squares, axes = np.linalg.eigh(moved.T @ moved)
    return moved @ ((axes / np.sqrt(squares)) @ axes.T)


def geodesic(basis: np.ndarray, tangent_vector: np.ndarray) -> np.ndarray:
    """``expm(A) @ basis``: where the geodesic with this velocity is after unit time."""
    squares, axes = np.linalg.eigh(tangent_vector.T @ tangent_vector)
    angles = np.sqrt(np.maximum(squares, 0))
    kept = basis @ ((axes * np.cos(angles)) @ axes.T)
    turned = tangent_vector @ ((axes * np.sinc(angles / np.pi)) @ axes.T)
    return retraction(kept, turned)  # orthonormal already, but rounding would build up


def distance(basis: np.ndarray, other: np.ndarray) -> float:
    """The Frobenius norm of the difference between two subspaces' projection matrices."""
    return 2**0.5 * float(np.linalg.norm(tangent(basis, other)))


def orthonormal(columns: np.ndarray) -> np.ndarray:
    """A basis of the columns' span, completed arbitrarily where they are dependent."""
    return np.linalg.qr(columns)[0]
