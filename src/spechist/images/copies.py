"""Finds images that are copies of each other: recompressed, resized, mirrored or quarter-turned.

A fingerprint is the magnitudes of an image's lowest cosine coefficients. Two images are copies if
theirs differ by no more than compression would make them, and stand well apart from all others.
The first test tells parts in one fixture from copies, and the second a slow turn of one object.
"""

import hashlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from .pixels import luminance

#: Cosines along each axis.
ORDER = 8
#: A fingerprint's coefficients, and then its image's roughness and side.
FINGERPRINT_WIDTH = ORDER**2 + 2
#: What JPEG at middling quality does to one orthonormal coefficient, with white at 1.
CODING_NOISE = 8 / 255
#: Past this side, rounding and resampling change a coefficient more than coding does.
CODING_SIDE = 160
#: Copies differ by at most this share of their contrast, so that blank images are not copies.
CONTRAST_SHARE = 0.3
#: The nearest image that is no copy lies at least this many times as far as any that is.
GAP = 3.0
#: Images this much closer than is allowed are copies, however many there are.
CERTAIN = 0.125
NEIGHBOURS = 16


def fingerprints(pixels: np.ndarray) -> np.ndarray:
    """One row for each of images x bands x height x width. No picture can be made from it."""
    height, width = pixels.shape[2:]
    spectra = np.abs(luminance(_cosines(height) @ pixels @ _cosines(width).T))
    spectra[:, 0, 0] /= 4  # coders shift the mean more than any other coefficient
    turned = spectra.swapaxes(1, 2)
    either_way = np.where(np.tri(ORDER, dtype=bool), spectra + turned, np.abs(spectra - turned))
    either_way *= np.where(np.eye(ORDER), 0.5, 0.5**0.5)
    rows = pixels[:, pixels.shape[1] // 2, :: max(1, height // 16)]
    roughness = np.abs(np.diff(rows)).sum((1, 2)) / rows[0].size
    side = np.full(len(pixels), np.sqrt(height * width))
    return np.column_stack([either_way.reshape(len(pixels), -1), roughness, side])


def in_units_of(prints: np.ndarray, white: float) -> np.ndarray:
    """Fingerprints of images whose white is not 1, as `copy_groups` takes them."""
    scaled = np.column_stack([prints[:, :-1] / (white or 1), prints[:, -1]])
    return scaled.astype(np.float16)


def copy_groups(prints: np.ndarray, digests: np.ndarray, *known: np.ndarray) -> np.ndarray:
    """A group number for each image, from 0, which does not depend on the images' order.

    Copies share one, and so do images with equal entries in any ``known`` array of numbers.
    A fingerprint of zeros stands for an image that was not seen.
    """
    _, first, distinct = np.unique(digests, return_index=True, return_inverse=True)
    seen = np.flatnonzero(prints[first, -1])
    pairs = [seen[_copy_pairs(prints[first[seen]].astype(np.float32))]]
    for numbers in known:
        _, leaders, places = np.unique(numbers, return_index=True, return_inverse=True)
        pairs.append(np.column_stack([distinct, distinct[leaders[places]]]))
    return components(len(first), np.concatenate(pairs))[distinct]


def _copy_pairs(prints: np.ndarray) -> np.ndarray:
    from scipy.spatial import KDTree

    if len(prints) < 2:
        return np.empty((0, 2), int)
    spectra, roughness, sides = prints[:, :-2], prints[:, -2], prints[:, -1]
    contrast = np.linalg.norm(spectra[:, 1:], axis=1)

    def allowance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        side = np.minimum(sides[one], sides[other])
        aliasing = np.maximum(roughness[one], roughness[other]) * (sides[one] != sides[other])
        noise = CODING_NOISE * np.maximum(1, side / CODING_SIDE) + aliasing
        limit = CONTRAST_SHARE * np.minimum(contrast[one], contrast[other])
        return np.minimum(noise * ORDER / 2 / side, limit)

    coarse = spectra.reshape(-1, ORDER, ORDER)[:, :3, :3].reshape(len(prints), -1)
    everyone = np.arange(len(prints))
    reach = GAP * allowance(everyone, np.array(sides.argmin())).max()
    nearest = KDTree(coarse).query(coarse, NEIGHBOURS + 1, distance_upper_bound=reach)[1]
    pairs = []
    for own in np.array_split(everyone[:, None], 1 + len(prints) // 2048):
        others = np.where(nearest[own[:, 0]] < len(prints), nearest[own[:, 0]], own)
        distances = np.linalg.norm(spectra[others] - spectra[own], axis=2)
        distances[others == own] = np.inf
        order = distances.argsort(1, kind="stable")
        others, distances = (np.take_along_axis(one, order, 1) for one in (others, distances))
        allowed = allowance(own, others)
        copies = _before_a_gap(distances, distances < allowed) | (distances < CERTAIN * allowed)
        pairs.append(np.column_stack([np.broadcast_to(own, others.shape)[copies], others[copies]]))
    return np.concatenate(pairs)


def _before_a_gap(distances: np.ndarray, close: np.ndarray) -> np.ndarray:
    """In sorted rows, the close neighbours up to the last of them that a wide gap follows."""
    ends = np.logical_and.accumulate(close, 1)
    ends[:, :-1] &= distances[:, 1:] >= GAP * distances[:, :-1]
    ends[:, NEIGHBOURS - 1 :] = False  # what follows the last neighbour is not known
    return np.logical_or.accumulate(ends[:, ::-1], 1)[:, ::-1]


def components(count: int, pairs: np.ndarray) -> np.ndarray:
    """Each node's connected component, numbered in the order of their first nodes."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (count, count))
    return csgraph.connected_components(graph, directed=False)[1].astype(int)


@lru_cache(64)
def _cosines(length: int) -> np.ndarray:
    """Scaled to give means, which resizing keeps."""
    orders = np.arange(ORDER)[:, None]
    waves = np.cos(np.pi * orders * (np.arange(length) + 0.5) / length) * (orders < length)
    return (waves / length).astype(np.float32)


def samples_of(groups: Sequence[str], digests: np.ndarray) -> np.ndarray:
    """A number for each image, from its group's name or else its own digest."""
    samples = digests.copy()
    for index, group in enumerate(groups):
        if group:
            samples[index] = int.from_bytes(hashlib.sha256(ascii(group).encode()).digest()[:8])
    return samples
