"""Which images resemble which, in the features that a model uses."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..base.prediction import Model
from ..evaluation.scores import Evaluation
from ..evaluation.splits import at_most, members
from ..images import Batch, Collection, Workers, map_batches

#: Longer rows are folded to this length, which moves a distance by about 3 %.
SKETCH = 512
MAP_POINTS = 1500
NEIGHBOURS = 5
#: With squared distances this many times its neighbours' own, an image is odd, and not misfiled.
OUTLYING = 2
#: Labels are checked against their neighbours for at most this many images, mistakes first.
CHECKED = 10_000


class Mistake(NamedTuple):
    image: int
    guess: int
    confidence: float
    lookalike: int  # the nearest training image of the guessed class
    sibling: int  # the nearest of its own


class Suspect(NamedTuple):
    image: int
    likelier: int  # a class
    neighbours: list[int]


def sketches(model: Model, images: Collection, workers: Workers) -> np.ndarray:
    """Short, centred rows that are about as far apart as the model's own."""
    rows = np.array(map_batches(partial(_sketch, model), images, model.domain, workers))
    return rows - rows.mean(0)


def _sketch(model: Model, batch: Batch, threads: int) -> np.ndarray:
    """A count sketch: features get random signs and are summed into buckets."""
    rows = model.rows(batch, threads).astype(np.float32)
    if rows.shape[1] <= SKETCH:
        return rows
    signs = np.random.default_rng(0).integers(0, 2, rows.shape[1], np.int8) * 2 - 1
    padded = np.pad(rows * signs, [(0, 0), (0, -rows.shape[1] % SKETCH)])
    return padded.reshape(len(rows), -1, SKETCH).sum(1)


def flatten(rows: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An even sample of the classes, and its places in the unit square by t-SNE."""
    from sklearn.manifold import TSNE

    quota = max(1, MAP_POINTS // (codes.max() + 1))
    shown = at_most(np.arange(len(rows)), codes, quota, np.random.default_rng(0))
    # Noise far below any real distance parts rows that coincide, which t-SNE cannot start from.
    noise = np.random.default_rng(0).normal(size=(len(shown), rows.shape[1] + 1))
    points = np.pad(rows[shown], [(0, 0), (0, 1)]) + noise * 1e-6 * (rows.std() or 1)
    perplexity = min(30, max(1, (len(shown) - 1) / 4))
    places = TSNE(perplexity=perplexity, max_iter=500, random_state=0).fit_transform(points)
    span = np.ptp(places, axis=0)
    return shown, (places - places.min(0)) / np.where(span > 0, span, 1)


def worst_mistakes(evaluation: Evaluation, rows: np.ndarray, count: int) -> list[Mistake]:
    """The most confident, each image once, and two of each confusion before a third of any."""
    answers, codes = evaluation.answers, evaluation.pool.codes
    wrong = np.flatnonzero(answers.rank > 0)
    wrong = wrong[np.argsort(-answers.confidence[wrong], kind="stable")]
    wrong = wrong[np.sort(np.unique(answers.image[wrong], return_index=True)[1])]
    pairs = answers.truth[wrong] * len(evaluation.pool.classes) + answers.guess[wrong]
    repeats = np.zeros(len(wrong), int)
    for own in members(pairs):
        repeats[own] = np.arange(len(own))
    mistakes = []
    for at in wrong[np.sort(np.argsort(repeats // 2, kind="stable")[:count])]:
        image, guess = answers.image[at], answers.guess[at]
        train = evaluation.splits[answers.trial[at]].train
        lookalike, sibling = (
            _nearest(rows, image, train[codes[train] == code]) for code in (guess, codes[image])
        )
        mistakes.append(Mistake(image, guess, answers.confidence[at], lookalike, sibling))
    return mistakes


def error_rates(evaluation: Evaluation) -> np.ndarray:
    """The share of each image's tests that failed; NaN if it had none."""
    answers, count = evaluation.answers, len(evaluation.pool.codes)
    tests = np.bincount(answers.image, minlength=count)
    return np.bincount(answers.image, answers.rank > 0, count) / np.where(tests, tests, np.nan)


def suspects(evaluation: Evaluation, rows: np.ndarray) -> list[Suspect]:
    """Images that no trial got right, and that lie in the midst of another class.

    The one that lies farthest from its own class, for its distance from the other, comes first.
    A model near chance disagrees with good labels as well, so it doubts none.
    """
    if evaluation.near_chance:
        return []
    codes, rates = evaluation.pool.codes, error_rates(evaluation)
    sizes, norms = np.bincount(codes), (rows * rows).sum(1)
    doubtful = np.concatenate([np.flatnonzero(rates == 1), np.flatnonzero(np.isnan(rates))])
    doubtful = doubtful[sizes[codes[doubtful]] > 1][:CHECKED]  # a lone image has no kin to be near
    count = min(NEIGHBOURS, max(2, int(np.median(sizes))))

    def around(images: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Squared distances to all the others, the nearest, and the mean over those."""
        squares = np.maximum(norms[images, None] + norms - 2 * rows[images] @ rows.T, 1e-12)
        squares[np.arange(len(images)), images] = np.inf
        nearest = np.argpartition(squares, count - 1)[:, :count]
        return squares, nearest, np.take_along_axis(squares, nearest, 1).mean(1)

    found = []
    for block in np.array_split(doubtful, len(doubtful) // 128 + 1):
        for image, squares, nearest, reach in zip(block, *around(block), strict=True):
            votes = np.bincount(codes[nearest], minlength=len(sizes))
            outvoted = not votes[codes[image]] and 2 * votes.max() > count
            if outvoted and reach < OUTLYING * around(nearest)[2].mean():
                suspect = Suspect(image, int(votes.argmax()), sorted(nearest, key=squares.take))
                found.append((reach / squares[codes == codes[image]].min(), suspect))
    return [suspect for _, suspect in sorted(found)]


def _nearest(rows: np.ndarray, image: int, among: np.ndarray) -> int:
    return int(among[np.square(rows[among] - rows[image]).sum(1).argmin()])
