"""One pass over the training images, to find their domain and every bad one before long work."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from .batches import Workers, map_pictures
from .collection import Collection, Picture
from .copies import copy_groups, fingerprints, in_units_of
from .domain import JUMP, KIN, RAW_DARKNESS, SCALES, Domain, Scale, scales_of
from .pixels import convert, gather, white
from .threads import serial_blas

#: Fewer grey files than this share are strays among colour ones.
GREY_SHARE = 0.1
#: A class is in colour if this share of its images shows any.
COLOUR_SHARE = 1 / 3


@dataclass(frozen=True)
class Survey:
    """What one pass over the training images finds."""

    domain: Domain
    digests: np.ndarray  # uint64 an image: equal for equal pixels, whatever the name or order
    fingerprints: np.ndarray  # a row an image, for `copy_groups`
    coloured: np.ndarray  # whether each image shows any colour

    @cached_property
    def groups(self) -> np.ndarray:
        """A number for each image, which it shares with its copies. Hold them out together."""
        return copy_groups(self.fingerprints, self.digests)

    def subset(self, indices: np.ndarray) -> Survey:
        """Of these images, in this order."""
        fields = self.digests, self.fingerprints, self.coloured
        return Survey(self.domain, *(field[indices] for field in fields))

    def sample(self, count: int) -> np.ndarray:
        """The indices of some distinct images, chosen by their content alone."""
        return np.unique(self.digests, return_index=True)[1][:count]


class _Seen(NamedTuple):
    name: str
    shape: tuple[int, ...]  # height, width and bands
    dtype: np.dtype
    scale: Scale
    peak: float
    colourless: bool
    digest: bytes
    fingerprint: np.ndarray


def survey(
    images: Collection,
    workers: Workers,
    domain: Domain | None = None,
    *,
    labels: np.ndarray | None = None,
) -> Survey:
    """Read every image once, and raise one error that names all that cannot be used.

    Images for a model that exists are checked against its `domain`. `labels` help to settle
    a mix of grey and colour. `workers.progress` and `workers.on_error` do not hear of this pass.
    """
    if not len(images):
        raise InputError("no images")
    errors: list[InputError] = []
    quiet = replace(workers, progress=None, on_error=lambda _, error: errors.append(error))
    with serial_blas():
        seen = [one for one in map_pictures(partial(_look, domain), images, quiet) if one]
    if seen and domain is None:
        domain = _domain_of(seen, None if errors else labels)
        errors += _misfits(seen, domain)
    if errors or domain is None:
        raise _together(errors)
    return Survey(
        domain,
        np.frombuffer(b"".join(one.digest for one in seen), "<u8"),
        in_units_of(np.array([one.fingerprint for one in seen]), domain.peak),
        np.array([not one.colourless for one in seen]),
    )


def _look(domain: Domain | None, pictures: list[Picture], threads: int) -> list[_Seen]:
    stored = gather(pictures)
    if domain:
        domain.check(stored)
    shape, dtype = stored.values.shape[1:], stored.values.dtype
    planes = convert(stored, shape[2]).pixels
    seen = []
    for picture, pixels, scale, peak, fingerprint in zip(
        pictures, planes, scales_of(stored), stored.peaks, fingerprints(planes), strict=True
    ):
        colourless = all(np.array_equal(pixels[0], band) for band in pixels[1:])
        digest = _digest(pixels[:1] if colourless else pixels, picture.mask)
        seen.append(_Seen(picture.name, shape, dtype, scale, peak, colourless, digest, fingerprint))
    return seen


def _digest(pixels: np.ndarray, mask: np.ndarray | None) -> bytes:
    digest = hashlib.sha256(b"%d %d %d" % pixels.shape)
    digest.update(pixels.data)
    if mask is not None:
        digest.update(mask.tobytes())
    return digest.digest()[:8]


def _domain_of(seen: Sequence[_Seen], labels: np.ndarray | None) -> Domain:
    """What most of the images are, and those that can be read alongside them."""
    lit = _without_outliers(_on_one_scale([one for one in seen if one.peak]))
    used = {one.scale for one in lit} or {"unit"}
    shapes = np.array([one.shape[:2] for one in seen])
    height, width = np.median(shapes, 0).astype(int).tolist()
    areas = shapes.prod(1)
    bands = _bands_of(seen, labels)
    # A grey file is vouched for by another, or by a set that has no colour at all.
    knows_grey = any(one.shape[2] == 1 for one in seen) or all(one.colourless for one in seen)
    return Domain(
        bands,
        max((one.peak for one in lit), default=0.0),
        (height, width),
        tuple(scale for scale in SCALES if scale in used),
        bands == 3 and knows_grey,
        (math.isqrt(areas.min()), math.isqrt(areas.max())),
    )


def _bands_of(seen: Sequence[_Seen], labels: np.ndarray | None) -> int:
    counts = Counter(one.shape[2] for one in seen)
    grey, colour = counts.pop(1, 0), counts.pop(3, 0)
    if counts and max(counts.values()) >= grey + colour:
        return max(sorted(counts), key=counts.__getitem__)
    if grey < GREY_SHARE * (grey + colour):
        return 3
    coloured = np.array([one.shape[2] == 3 and not one.colourless for one in seen])
    if labels is None or grey == 1 or len(set(labels.tolist())) == 1:
        return 3 if coloured.sum() >= grey else 1
    # Colour in just one class tells how its files were saved, and not what they show.
    return 3 if len(classes_in_colour(coloured, labels)) > 1 else 1


def classes_in_colour(coloured: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The labels under which more than a stray image shows colour."""
    classes, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return classes[np.bincount(codes, coloured) >= COLOUR_SHARE * sizes]


def _on_one_scale(seen: Sequence[_Seen]) -> list[_Seen]:
    """The images of the commonest scale, and of others that are its kin or about as bright."""
    groups: dict[Scale, list[_Seen]] = defaultdict(list)
    for one in seen:
        groups[one.scale].append(one)
    if len(groups) < 2:
        return list(seen)
    typical = {scale: np.median([one.peak for one in own]) for scale, own in groups.items()}
    main = max(sorted(groups), key=lambda scale: len(groups[scale]))

    def joins(scale: Scale) -> bool:
        low, high = sorted((typical[scale], typical[main]))
        return scale in KIN[main] or main in KIN[scale] or high < JUMP * low

    return [one for one in seen if joins(one.scale)]


def _without_outliers(seen: list[_Seen]) -> list[_Seen]:
    """A no-data marker in a few raw images must not make all the others look too dark."""
    peaks = np.sort([one.peak for one in seen if one.scale == "raw"])
    if not len(peaks):
        return seen
    within_reach = np.arange(len(peaks)) - np.searchsorted(peaks, peaks / RAW_DARKNESS, "right")
    brightest = peaks[within_reach.argmax()]
    return [one for one in seen if one.scale != "raw" or one.peak <= brightest]


def _misfits(seen: Sequence[_Seen], domain: Domain) -> list[InputError]:
    errors = []
    for one in seen:
        try:
            domain.check_bands(one.shape[2], one.name)
        except InputError as error:
            errors.append(error)
            continue
        left_out = one.peak and one.scale not in domain.scales
        if left_out or not domain.takes(one.scale, one.peak, one.dtype):
            errors.append(domain.other_scale(one.scale, one.peak * white(one.dtype), one.name))
    return errors


def _together(errors: Sequence[InputError]) -> InputError:
    messages = list(dict.fromkeys(map(str, errors)))  # the tiles of a bad file all say the same
    if len(messages) == 1:
        return errors[0]
    return InputError(f"{len(messages)} images cannot be used: {' | '.join(messages)}")
