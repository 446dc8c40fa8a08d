"""Images and filters to responses or histograms. Every feature of the library calls this.

Images are float32 stacks of shape (images, height, width). Responses are true convolutions,
mirrored at the border. An image's result depends on nothing but the image.
"""

from .bank import Bank
from .edges import learn_edges
from .resampling import resample, warp
from .tiling import sample_positions

__all__ = [
    "Bank",
    "learn_edges",
    "resample",
    "sample_positions",
    "warp",
]
