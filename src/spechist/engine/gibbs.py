"""What the Gibbs kernel reads and keeps up to date."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .loader import Kernel

DISTANCES = ("chi2", "kl", "l1")  # in the order of `kernels.gibbs`
#: A pixel takes one of this many values, evenly spaced over the example's range.
LEVELS = 32


class Energy(NamedTuple):
    """What does not change while sampling."""

    kernels: np.ndarray  # filters x rows x columns, each from the top left corner
    reaches: np.ndarray  # filters x 2
    bounds: np.ndarray  # filters x (bins + 1): the edges, between infinities
    wanted: np.ndarray  # filters x bins: the example's counts, at the new image's size
    distance: int
    spacing: float  # between neighbouring levels


class State(NamedTuple):
    """The image, and what follows from it."""

    levels: np.ndarray  # height x width
    responses: np.ndarray  # filters x height x width
    bins: np.ndarray  # the bin of each response
    counts: np.ndarray  # filters x bins


class ColumnBuffers(NamedTuple):
    """Each filter's responses within reach of one column, packed row after row."""

    responses: np.ndarray
    bins: np.ndarray
    floors: np.ndarray  # of each response's bin
    ceilings: np.ndarray
    taps: np.ndarray  # how much each response moves as the pixel rises by one level
    movers: np.ndarray  # the responses that some level would put in another bin
    flags: np.ndarray
    folded: np.ndarray  # each kernel, with what its mirror images add for this column
    spans: np.ndarray  # filters x (the packed rows' width, first and last tap, number of movers)
    changes: np.ndarray  # bins x (levels + 1): what a count gains from one level to the next
    energies: np.ndarray  # of each level


def column_sampler(energy: Energy, state: State) -> Callable[[int, np.ndarray, np.ndarray], None]:
    """Draws some rows of a column in turn, in place, given noise of shape rows x `LEVELS`."""
    shape = state.levels.shape
    n_filters, kernel_height, kernel_width = energy.kernels.shape
    width = min(kernel_width, shape[1])
    packed = n_filters, shape[0] * width + 1
    scratch = ColumnBuffers(
        responses=np.zeros(packed, np.float32),
        bins=np.zeros(packed, np.uint8),
        floors=np.zeros(packed, np.float32),
        ceilings=np.zeros(packed, np.float32),
        taps=np.zeros(packed, np.float32),
        movers=np.zeros(packed, np.uint32),
        flags=np.zeros(packed, np.uint8),
        folded=np.zeros((n_filters, kernel_height * width), np.float32),
        spans=np.zeros((n_filters, 4), np.int64),
        changes=np.zeros((energy.wanted.shape[1], LEVELS + 1), np.float32),
        energies=np.zeros(LEVELS, np.float32),
    )
    return Kernel("gibbs.sample_column", energy, state, scratch)
