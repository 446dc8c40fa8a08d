"""What a classifier knows of its classes' small neighbourhoods, and the maps drawn from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...errors import InputError
from ...features.local import LocalHistograms
from ...images import Domain, Workers
from ...images.raster import Raster
from ...images.sweep import Sweep
from ...images.threads import serial_blas
from ...learning.discriminant import Discriminant
from ...learning.potts import MEDIUM
from .anomaly import AnomalyMeter, Mahalanobis
from .stages import BlockExtractor, Labeller, Rule, RuleStages


@dataclass(frozen=True, eq=False)
class LocalModel:
    """Mean local histograms of patches of the training images, and how windows scatter.

    A covariance is kept as the lower triangle of its Cholesky factor, which is a covariance
    again however it is rounded.
    """

    TAG = "local-model"

    histograms: LocalHistograms
    domain: Domain
    prototypes: np.ndarray  # float16: patches x features
    codes: np.ndarray  # each prototype's class, in order
    counts: np.ndarray  # the windows that each prototype is the mean of
    shared_factor: np.ndarray  # float16: of windows around their class's mean, over all classes
    own_factors: np.ndarray  # float16: the same for each class that has enough windows
    own_codes: np.ndarray  # those classes

    def __post_init__(self) -> None:
        n_features, n_prototypes = self.histograms.n_features, self.codes.size
        triangle = n_features * (n_features + 1) // 2
        for name, shape, kind in (
            ("prototypes", (n_prototypes, n_features), "f"),
            ("codes", (n_prototypes,), "i"),
            ("counts", (n_prototypes,), "i"),
            ("shared_factor", (triangle,), "f"),
            ("own_factors", (self.own_codes.size, triangle), "f"),
            ("own_codes", (self.own_codes.size,), "i"),
        ):
            array = getattr(self, name)
            if array.shape != shape or array.dtype.kind != kind or not np.isfinite(array).all():
                raise InputError(f"local {name}: {array.dtype} {array.shape} does not fit {shape}")
        steps = np.diff(self.codes, prepend=-1)
        if not (n_prototypes and steps[0] == 1 and np.isin(steps, (0, 1)).all()):
            raise InputError("local prototypes must cover the classes in order")
        if self.counts.min() < 1 or not np.isin(self.own_codes, self.codes).all():
            raise InputError("local counts and covariances must belong to the prototypes")
        if self.domain.bands != self.histograms.bands:
            raise InputError("local histograms do not have the training images' bands")

    @property
    def n_classes(self) -> int:
        return int(self.codes[-1]) + 1

    @cached_property
    @serial_blas()
    def discriminant(self) -> Discriminant:
        covariance = from_factor(self.shared_factor)
        return Discriminant.between(self.prototypes, self.codes, covariance, self.histograms.tone)

    @cached_property
    @serial_blas()
    def meter(self) -> AnomalyMeter:
        groups = [self.codes == code for code in self.own_codes]
        groups.append(~np.isin(self.codes, self.own_codes))
        factors = [*self.own_factors, self.shared_factor]
        return AnomalyMeter(
            tuple(
                Mahalanobis.around(self.prototypes[members], from_factor(factor))
                for members, factor in zip(groups, factors, strict=True)
                if members.any()
            )
        )

    def labeller(self, values: np.ndarray, *, blanks: bool) -> Labeller:
        """The rule that gives each pixel its class's entry in ``values``."""
        return Labeller(self.discriminant, MEDIUM, values, blanks)

    def sweep(self, raster: Raster, rule: Rule) -> Sweep:
        """A rule over an image that is of the training images' kind."""
        raster.check(self.domain)
        extractor = BlockExtractor(self.histograms, raster.shape, raster.name, self.domain)
        return Sweep(raster, RuleStages(extractor, rule))


def label_pixels(
    model: LocalModel, image: Any, workers: Workers, classes: np.ndarray | None = None
) -> Any:
    """Each pixel's class number, or its entry in ``classes``. Lazy for a Dask or Zarr array."""
    if classes is None:
        classes = np.arange(model.n_classes, dtype=np.min_scalar_type(model.n_classes))
    return model.sweep(Raster.of(image), model.labeller(classes, blanks=False)).result(workers)


def to_factor(covariance: np.ndarray) -> np.ndarray:
    lower = np.linalg.cholesky(covariance + 1e-7 * np.eye(len(covariance)))
    return lower[np.tril_indices(len(lower))].astype(np.float16)


def from_factor(factor: np.ndarray) -> np.ndarray:
    side = int(np.sqrt(2 * len(factor)))
    lower = np.zeros((side, side))
    lower[np.tril_indices(side)] = factor
    return lower @ lower.T
