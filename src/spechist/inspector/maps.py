"""An inspector's map of anything that can be sliced: tiled files, and Dask and Zarr arrays."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..images.raster import Block, Raster, to_batch
from ..images.sweep import Sweep
from ..images.threads import serial_blas
from .model import InspectorModel

#: An image of more pixels is a surface, and is judged in blocks of this side.
WHOLE_PIXELS, BLOCK_SIDE = 1 << 25, 1024


def map_sweep(model: InspectorModel, raster: Raster) -> Sweep:
    """The same map as `InspectorModel.inspect` gives, up to `WHOLE_PIXELS`."""
    raster.check(model.domain)
    most = max(WHOLE_PIXELS, 4 * math.prod(model.domain.shape))
    side = max(raster.shape) if math.prod(raster.shape) <= most else BLOCK_SIDE
    return Sweep(replace(raster, side=side), _Stages(model, raster.shape, raster.name))


@dataclass(frozen=True)
class _Stages:
    """`sweep.Stages`. A block is judged with a halo, which takes the place of an image's border."""

    model: InspectorModel
    shape: tuple[int, int]
    name: str

    halo = 64
    dtype = np.dtype(np.float32)

    @serial_blas()
    def examine(self, block: Block, piece: np.ndarray, threads: int = 1) -> tuple[Block, object]:
        batch = to_batch(piece, self.name, self.model.domain)
        return block, batch and self.model.judge(batch, threads)[0]

    def conclude(self, block: Block, around: list) -> np.ndarray:
        if (result := dict(around)[block]) is None:
            return np.zeros(block.shape, self.dtype)
        return result.drawn()[block.within(block.grown(self.halo, self.shape))]
