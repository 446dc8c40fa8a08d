"""Small labelled data sets of noisy stripes, a direction for each class."""

import numpy as np
from PIL import Image


def grating(angle, seed, side=24):
    random = np.random.default_rng([seed, angle])
    y, x = np.mgrid[:side, :side]
    wave = np.sin(
        x * np.cos(np.radians(angle)) + y * np.sin(np.radians(angle)) + 6 * random.random()
    )
    return (128 + 70 * wave + random.normal(0, 12, wave.shape)).clip(0, 255).astype(np.uint8)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def data_set(root, angles, count=6, seed=0, side=24):
    """``angles`` maps each class to its direction."""
    for label, angle in angles.items():
        for index in range(count):
            save(root / label / f"{index}.png", grating(angle, 100 * seed + index, side))
    return root
