"""Users' paths and arrays to checked float32 batches, streamed through a function."""

from .batches import Workers, map_batches
from .collection import Collection, Image, Images, Masks, Picture, Tile
from .domain import Domain
from .pixels import Batch, luminance, stack
from .surveying import Survey, survey

__all__ = [
    "Batch",
    "Collection",
    "Domain",
    "Image",
    "Images",
    "Masks",
    "Picture",
    "Survey",
    "Tile",
    "Workers",
    "luminance",
    "map_batches",
    "stack",
    "survey",
]
