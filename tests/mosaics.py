"""Images with known regions, made from the shipped photographs."""

from functools import cache

import numpy as np
from scipy import ndimage

from spechist import photographs, read_image
from spechist.classifier.local.fitting import learn_local
from spechist.images import Collection, Workers, survey
from spechist.images.raster import Raster

NAMES = ("brick", "grass", "gravel")
ONE = Workers(1)


@cache
def photograph(name):
    return read_image(photographs.folder() / name / f"{name}.png")


def learn(images, codes=None, masks=None, **options):
    collection = Collection.of(images, masks)
    codes = np.arange(len(images)) if codes is None else np.array(codes)
    return learn_local(collection, codes, survey(collection, ONE), ONE, **options)


def anomaly_map(local, image, workers):
    """What a classifier of format 1 gives."""
    return local.sweep(Raster.of(image), local.meter).result(workers)


@cache
def model():
    """Of the upper halves; mosaics are made of the lower ones."""
    return learn([photograph(name)[:256] for name in NAMES])


def mosaic(height=250, width=390):
    """Three upright bands with wavy borders, their labels from 1, and a stroke in each."""
    y, x = np.indices((height, width))
    truth = np.clip((x + 12 * np.sin(y / 20)) * 3 // width, 0, 2).astype(np.uint8)
    layers = [np.pad(photograph(n)[256:], [(0, height), (0, width)], "symmetric") for n in NAMES]
    image = np.choose(truth, [layer[:height, :width] for layer in layers])
    scribbles = np.zeros_like(truth)
    for code in range(3):
        middle = (2 * code + 1) * width // 6
        scribbles[40:200, middle - 4 : middle + 4] = code + 1
    return image, truth + 1, scribbles


def phases(seed, share=0.5, size=256):
    """Two flat phases that differ in brightness alone, and strokes well inside each."""
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=(size, size)), 8)
    truth = (1 + (field > np.quantile(field, 1 - share))).astype(np.uint8)
    image = ndimage.gaussian_filter(60.0 + 40 * truth, 0.7) + rng.normal(0, 12, truth.shape)
    inside = ndimage.minimum_filter(truth, 5) == ndimage.maximum_filter(truth, 5)
    return image, truth, truth * (inside & (np.arange(size)[:, None] % 64 == 32))
