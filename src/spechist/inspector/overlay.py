"""A part with its map and its defects' outlines, on a colour scale that is the same for all."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..engine import resample
from ..images import luminance
from .cells import cell_maxima, dilated
from .results import Inspection

#: Scores, and the colour and opacity at each. The threshold is 1.
SCALE = {
    0.7: (255, 225, 70, 0),
    1: (255, 205, 40, 70),
    2: (255, 120, 20, 90),
    4: (230, 20, 60, 110),
}
OUTLINE, PASSED, PAPER, INK = (255, 45, 45), (19, 119, 111), (250, 249, 246), (29, 36, 39)
#: Pictures are enlarged to at least the first side, and reduced to at most the second.
LEAST_SIDE, MOST_SIDE = 320, 4096
CAPTION_HEIGHT, BAR_WIDTH = 40, 140


def photograph(pixels: np.ndarray, white: float) -> np.ndarray:
    """Bands x height x width as RGB from 0 to 255, with the bands last."""
    shown = pixels if len(pixels) == 3 else luminance(pixels[None]).repeat(3, 0)
    black = min(float(shown.min()), 0)
    return np.clip((shown - black) * (255 / (white - black or 1)), 0, 255).transpose(1, 2, 0)


def overlay(
    pixels: np.ndarray, values: np.ndarray, white: float, most: int = MOST_SIDE
) -> np.ndarray:
    """RGB bytes. A reduced map keeps its peaks, so that no small defect is lost from sight."""
    step, zoom = -(-max(values.shape) // most), -(-min(LEAST_SIDE, most) // max(values.shape))
    values = cell_maxima(values, step)
    shape = zoom * values.shape[0], zoom * values.shape[1]
    if shape != pixels.shape[1:]:
        pixels, values = resample(pixels, shape), resample(values, shape)
    picture = _tinted(photograph(pixels, white), values)
    outline = dilated(dilated(values > 1)) & (values <= 1)
    picture[outline] = OUTLINE
    return picture


def captioned(picture: np.ndarray, result: Inspection) -> np.ndarray:
    """With the verdict and the colour scale underneath."""
    height, width = len(picture), max(picture.shape[1], LEAST_SIDE)
    page = Image.new("RGB", (width, height + CAPTION_HEIGHT), PAPER)
    page.paste(Image.fromarray(picture), ((width - picture.shape[1]) // 2, 0))
    low, high, left = min(SCALE), max(SCALE), width - BAR_WIDTH - 14
    bar = np.tile(np.geomspace(low, high, BAR_WIDTH), (12, 1))
    page.paste(Image.fromarray(_tinted(np.full((*bar.shape, 3), 128.0), bar)), (left, height + 7))
    pen, verdict = ImageDraw.Draw(page), "Pass" if result.passed else "Reject"
    colour, font = PASSED if result.passed else (196, 69, 42), ImageFont.load_default
    pen.text((10, height + 20), f"{verdict}, score {result.score:.2f}", colour, font(16), "lm")
    for level in list(SCALE)[1:]:
        x = left + BAR_WIDTH * np.log(level / low) / np.log(high / low)
        pen.text((x, height + 22), str(level), INK, font(12), "mt")
    return np.asarray(page)


def _tinted(background: np.ndarray, values: np.ndarray) -> np.ndarray:
    picture, warm = background.astype(np.uint8, order="C"), values > min(SCALE)
    places, stops = np.log(values[warm]), np.log(list(SCALE))
    *colour, opacity = (np.interp(places, stops, own) for own in zip(*SCALE.values(), strict=True))
    picture[warm] = (
        background[warm] + (np.transpose(colour) - background[warm]) * opacity[:, None] / 255
    )
    return picture
