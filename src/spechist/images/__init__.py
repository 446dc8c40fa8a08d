"""Users' paths and arrays to checked float32 batches, streamed through a function."""

from .batches import Batch, Workers, luminance, map_batches
from .collection import Collection, Image, Images, Masks
from .domain import Domain, Survey, survey

__all__ = [
    "Batch",
    "Collection",
    "Domain",
    "Image",
    "Images",
    "Masks",
    "Survey",
    "Workers",
    "luminance",
    "map_batches",
    "survey",
]
