"""The order of the default classifier's planes, channels and sums. Importing it is cheap."""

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

#: The centres of the soft bins. Every counted channel is scaled to lie mostly between -1 and 1.
KNOTS = tuple(k / 4 for k in range(-4, 5))
#: Local energy is never taken for less than this share of the image's, or noise would stand out.
SOFTENING = 0.1

#: How many numbers of each kind an image yields, in order; all are means over its pixels.
_SIZES = {
    "energies": N_SCALES,
    "ramps": len(COUNTED) * len(KNOTS),  # of max(channel - knot, 0)
    "phase_products": len(PHASE_SET) ** 2,  # the lower triangle
    "magnitude_products": len(MAGNITUDE_SET) ** 2,
    "magnitudes": len(MAGNITUDE_SET),
}
N_MEANS = sum(_SIZES.values())
MEANS = {
    name: slice(stop - size, stop)
    for (name, size), stop in zip(_SIZES.items(), accumulate(_SIZES.values()), strict=True)
}
