"""The order of the default classifier's planes, channels and sums."""

from itertools import accumulate

N_SCALES, N_ORIENTATIONS = 2, 6
N_WAVELETS = N_SCALES * N_ORIENTATIONS

#: The engine's planes: the pixels, a spot detector, then each wavelet's cosine and sine.
PIXELS, SPOTS, FIRST_WAVELET = 0, 1, 2

#: Channels. Those with one for each wavelet run over scales, then orientations.
SINES = range(12)  # divided by the local energy of their scale
COSINES = range(12, 24)  # likewise
CONTRASTS = range(24, 36)  # cosines against the whole image's energy
RANKED = range(36, 48)  # `COSINES` sorted over orientation at each pixel
ROUND = range(48, 52)  # standardised pixels, spots, and each scale's mean cosine
MAGNITUDES = range(52, 64)  # square roots

#: The channels that have histograms, and the two sets whose products are summed.
COUNTED = range(COSINES.start, ROUND.stop)
PHASE_SET = range(SINES.start, COSINES.stop)
MAGNITUDE_SET = range(ROUND.start, MAGNITUDES.stop)
PRODUCTS = {"phase_products": PHASE_SET, "magnitude_products": MAGNITUDE_SET}

#: The centres of the soft bins. Every counted channel is scaled to lie mostly between -1 and 1.
KNOTS = tuple(k / 4 for k in range(-4, 5))
#: Local energy is never taken for less than this share of the image's, or noise would stand out.
SOFTENING = 0.1

#: How many numbers of each kind an image yields, in order; all but the energies, which are
#: means, are sums over its pixels.
_SIZES = {
    "energies": N_SCALES,
    "ramps": len(COUNTED) * len(KNOTS),  # of max(channel, knot)
    **{name: len(own) ** 2 for name, own in PRODUCTS.items()},  # the lower triangle
    "magnitudes": len(MAGNITUDE_SET),
}
N_SUMS = sum(_SIZES.values())
SUMS = {
    name: slice(stop - size, stop)
    for (name, size), stop in zip(_SIZES.items(), accumulate(_SIZES.values()), strict=True)
}
