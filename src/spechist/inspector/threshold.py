"""The evidence past which a part is rejected, from held-out good parts alone."""

import math

import numpy as np

#: The spread of good parts' scores before any is seen, and how many parts that is worth.
PRIOR_SPREAD, PRIOR_PARTS = 0.5, 6
#: A good part further than this from the median is an odd one, and counts as if it lay here.
ODD = 1.0
#: Other parts differ from a lone one by about this much more than its altered copies do.
LONE = 4.5
#: With this many scores expected past the threshold, their own quantile counts as much as the fit.
ENOUGH_PAST = 2


def threshold(scores: np.ndarray, false_rejects: float) -> float:
    """A score is a maximum over cells, so a Gumbel distribution is fitted to them.

    The fit is by the median and the mean deviation, which odd parts hardly move. With many
    parts, the quantile of the scores themselves takes over.
    """
    count, centre = len(scores), float(np.median(scores))
    deviations = float(np.minimum(np.abs(scores - centre), ODD).sum())
    scale = (deviations + PRIOR_PARTS * PRIOR_SPREAD) / (count - 1 + PRIOR_PARTS)
    reach = math.log(math.log(2)) - math.log(-math.log1p(-false_rejects))
    fitted = centre + scale * reach * math.sqrt(1 + 1 / count) + LONE * (count == 1)
    past = max(0, (count + 1) * false_rejects - 2)
    counted = float(np.quantile(scores, 1 - false_rejects, method="weibull"))
    return (ENOUGH_PAST * fitted + past * counted) / (ENOUGH_PAST + past)


def confidence_bound(count: int, false_rejects: float) -> float:
    """What the true share of false rejects is below nine times in ten, by the order statistics."""
    from scipy.special import betaincinv

    past = max((count + 1) * false_rejects, 1 if count * false_rejects < 1 else 0)
    return float(betaincinv(past, max(count + 1 - past, 1e-3), 0.9))
