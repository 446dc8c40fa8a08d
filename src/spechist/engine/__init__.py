"""All that runs as machine code. Plain, unpadded arrays go in and out.

Images are float32 stacks of shape (images, height, width). Responses are true convolutions,
mirrored at the border. An image's result depends on nothing but the image.
"""

from .bank import Bank, learn_edges
from .resampling import resample, resample_masks, shrink_to, warp
from .spectra import frequency_response
from .tiling import sample_positions

__all__ = [
    "Bank",
    "frequency_response",
    "learn_edges",
    "resample",
    "resample_masks",
    "sample_positions",
    "shrink_to",
    "warp",
]
