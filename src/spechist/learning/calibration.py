"""Scores to probabilities and novelty, calibrated on held-out examples."""

import numpy as np

#: Before any evidence the weights add up to this, give or take this factor's logarithm, and small
#: classes get no help, give or take this much.
TYPICAL_TOTAL, TOTAL_DOUBT, LIFT_DOUBT = 15.0, 1.0, 1.0
#: A varied class scores lower on its own images than a uniform one. It gets this share back.
HANDICAP = 0.2
#: A cue with less than this share of the weight is not worth computing.
LEAST_SHARE = 0.04
#: How much a doubtful vote adds to strangeness, beside the logarithm of the squared distance.
DOUBT = 6.0
#: A few known images may happen to agree. Their spread is at least this, over their number.
LEAST_SPREAD = 2.0
#: For so many images held out from pairs, a novelty of 0.95 lies so many spreads above their mean.
PAIR_SPREADS = (4, 8, 20, 60), (1.6, 1.0, 1.0, 1.4)
#: A model keeps at most this many quantiles of known images' strangeness.
QUANTILES = 512


def softmax(logits: np.ndarray, axis: int = 1, dtype: type = float) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis, keepdims=True), dtype=dtype)
    return odds / odds.sum(axis, keepdims=True)


def leads(logits: np.ndarray) -> np.ndarray:
    """How far each row's highest is above its next."""
    second, first = np.partition(logits, -2, axis=1)[:, -2:].T
    return first - second


def mixed(weights: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The weighted sum of cues x images x classes."""
    return (weights @ scores.reshape(len(weights), -1)).reshape(scores.shape[1:])


def weigh(
    scores: np.ndarray, codes: np.ndarray, counts: np.ndarray, prior: np.ndarray, doubt: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each cue's weight and each class's bias, from held-out scores: cues x images x classes.

    ``counts`` is the size of each class. Classes count alike, so a small one is not outvoted.
    ``doubt`` is the standard deviation of the logarithm of each ``prior`` weight.
    """
    rarity = np.log(counts).mean() - np.log(counts)
    kept = np.ones(len(prior), bool)
    while True:
        weights = np.zeros(len(prior))
        weights[kept], lift = _most_probable(scores[kept], codes, rarity, prior[kept], doubt[kept])
        slight = kept & (weights < LEAST_SHARE * weights.sum())
        if not slight.any():
            return weights, lift * rarity + _handicaps(mixed(weights, scores), codes)
        kept &= ~slight


def _most_probable(
    scores: np.ndarray, codes: np.ndarray, rarity: np.ndarray, prior: np.ndarray, doubt: np.ndarray
) -> tuple[np.ndarray, float]:
    from scipy.optimize import minimize

    typical = TYPICAL_TOTAL * prior / prior.sum()
    doubt = np.append(doubt, [TOTAL_DOUBT, LIFT_DOUBT])
    if not len(codes):
        return typical, 0.0
    importance = 1 / np.bincount(codes)[codes]
    importance /= importance.mean()
    own = np.arange(len(codes)), codes

    def unpacked(strains: np.ndarray) -> tuple[np.ndarray, float]:
        *each, total, lift = strains * doubt
        return typical * np.exp(np.add(each, total)), float(lift)

    def loss(strains: np.ndarray) -> tuple[float, np.ndarray]:
        weights, lift = unpacked(strains)
        residuals = softmax(mixed(weights, scores) + lift * rarity)
        surprise = -importance @ np.log(residuals[own] + 1e-300)
        residuals[own] -= 1
        residuals *= importance[:, None]
        each = weights * np.tensordot(scores, residuals)
        slope = np.append(each, [each.sum(), residuals.sum(0) @ rarity])
        return surprise + strains @ strains / 2, slope * doubt + strains

    bounds = [(-6 / one, 6 / one) for one in doubt]
    return unpacked(minimize(loss, 0 * doubt, jac=True, method="L-BFGS-B", bounds=bounds).x)


def _handicaps(logits: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """From each class's mean logit on its own images, as far as that is more than chance."""
    sizes = np.bincount(codes, minlength=logits.shape[1])
    if sizes.min() < 4 or len(sizes) < 3:  # with two, it would only move the threshold
        return np.zeros(len(sizes))
    own = logits[np.arange(len(codes)), codes]
    means = np.bincount(codes, own) / sizes
    chance = np.square(own - means[codes]).sum() / (len(own) - len(sizes)) / sizes
    real = max(means.var(ddof=1) - chance.mean(), 0)
    return HANDICAP * (means.mean() - means) * real / (real + chance + 1e-12)


def strangeness(nearest: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """From each cue's squared distance to the nearest example, and its scores for the classes."""
    shares = weights / weights.sum()
    return shares @ np.log(nearest + 1e-3) - DOUBT * mixed(shares, scores).max(1)


def reference(known: np.ndarray) -> np.ndarray:
    """What `novelty` needs of the strangeness of known images that the model had not seen."""
    count = min(len(known), QUANTILES)
    return np.sort(known)[(2 * np.arange(count) + 1) * len(known) // (2 * count)]


def from_pairs(known: np.ndarray) -> np.ndarray:
    """Lower the strangeness of images that were held out from classes of two.

    Each had one example to be near where a new image has two, so their highest are far too high.
    Their mean and spread are steadier, and say where 0.95 should fall.
    """
    spread = _spread(known)
    wanted = known.mean() + np.interp(len(known), *PAIR_SPREADS) * spread
    tried = np.linspace(known.min(), known.max() + 3 * spread, 1000)
    return known - max(np.interp(0.95, novelty(tried, reference(known)), tried) - wanted, 0)


def novelty(strange: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The i-th of n known images stands at i / (n + 1), and exponential tails go on from there.

    So with fewer than 19 known images, only an image clearly past them all reaches 0.95.
    """
    step = 1 / (len(known) + 1)
    inside = np.interp(strange, known, np.arange(1, len(known) + 1) * step)
    if ((known[0] <= strange) & (strange <= known[-1])).all():
        return inside
    spread = _spread(known)
    above = -np.expm1(-np.maximum(strange - known[-1], 0) / spread)
    below = -np.expm1(-np.maximum(known[0] - strange, 0) / spread)
    return np.clip(inside + step * (above - below), 0, 1)


def _spread(known: np.ndarray) -> float:
    return max(float(known.std()), LEAST_SPREAD / len(known))


def ranks_in_class(codes: np.ndarray) -> np.ndarray:
    """How many of its class come before each image."""
    order = np.argsort(codes, kind="stable")
    ranks = np.empty(len(codes), int)
    ranks[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return ranks
