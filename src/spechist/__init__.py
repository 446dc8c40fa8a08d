"""Classify, inspect and segment images from a few examples, on a CPU.

Public names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import filters as filters
    from .classifier.estimator import ImageClassifier as ImageClassifier
    from .errors import InputError as InputError
    from .features.transformer import SpectralHistogram as SpectralHistogram
    from .files.reading import read_image as read_image
    from .files.reading import slices as slices
    from .inspector.estimator import Inspector as Inspector
    from .models.registry import load as load
    from .published.classifier import PublishedClassifier as PublishedClassifier
    from .published.components import PerceptualComponents as PerceptualComponents
    from .published.selection import FilterSelector as FilterSelector
    from .segmenter.estimator import Segmenter as Segmenter
    from .segmenter.labels import segment as segment
    from .subspace.oca import OCA as OCA
    from .synthesis import synthesize as synthesize

__version__ = "0.1.0"

_HOMES = {
    "InputError": "errors",
    "read_image": "files.reading",
    "slices": "files.reading",
    "SpectralHistogram": "features.transformer",
    "ImageClassifier": "classifier.estimator",
    "Inspector": "inspector.estimator",
    "load": "models.registry",
    "PublishedClassifier": "published.classifier",
    "PerceptualComponents": "published.components",
    "FilterSelector": "published.selection",
    "OCA": "subspace.oca",
    "synthesize": "synthesis",
    "Segmenter": "segmenter.estimator",
    "segment": "segmenter.labels",
}

__all__ = ["filters", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "filters":
        return import_module(".filters", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(__all__)
