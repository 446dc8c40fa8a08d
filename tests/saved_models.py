"""Small models of every kind. Name the kinds that a new format version changes, and keep the old.

Between them the default models use every cue, stride and number of octaves.
"""

import json
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
from workpieces import bracket

import spechist
from spechist import photographs
from spechist.classifier.examples import unpacked
from spechist.files.archive import VERSION
from spechist.images import Batch
from spechist.images.samples import collage, strokes
from spechist.inspector.training import Effort
from spechist.published.options import METHODS

SAVED = Path(__file__).with_name("saved")
NAMES = ["brick", "grass", "gravel"]
#: The side and the bands of each default model's images. Published models take the last.
SHAPES = {
    "every-cue": (96, 3),
    "added": (200, 1),
    "one-class": (530, 1),
    "five-bands": (720, 5),
    "colour": (24, 3),
    **dict.fromkeys(["turning", "projected", "centres"], (24, 1)),
}


@cache
def photograph(name):
    return np.pad(
        spechist.read_image(photographs.folder() / name / f"{name}.png"), (0, 700), "wrap"
    )


def tiles(tops, side=24, bands=1):
    """One tile of each photograph for each top."""
    grey = [photograph(name)[top : top + side, :side] for top in tops for name in NAMES]
    if bands == 1:
        return grey
    return [np.dstack([one, one.T, one // 2, one[::-1], 255 - one][:bands]) for one in grey]


def wedge(side):
    return np.indices((side, side)).sum(0) > 0.6 * side


def sketch(rows):
    """Forty signed sums of each row, which any change to its features moves."""
    signs = np.where(np.sin(np.arange(rows.shape[1]) ** 2.0) > 0, 1, -1)
    parts = np.array_split(rows * signs, 40, axis=1)
    return np.array([part.sum(1) / np.sqrt(part.shape[1]) for part in parts]).T


def answers(model, kind):
    """All that a model says of some images that it has not seen. It then learns one more."""
    if kind in JOBS:
        return {name: np.round(own, 4).tolist() for name, own in JOBS[kind](model).items()}
    side, bands = SHAPES.get(kind, (24, 1))
    images = tiles([300, 400] if side < 100 else [300], side, bands)
    found = {"log probabilities": np.log(model.predict_proba(images) + 1e-12)}
    if isinstance(model, spechist.ImageClassifier):
        found |= _features(model, images[0], side, bands) | _maps(model, bands)
        found["novelty"] = model.novelty([*images, *tiles([0, 2, 8], side, bands)[::3]])
        found["masked novelty"] = model.novelty(images[:2], [wedge(side)] * 2)
        with constants(LEAST_RECALL=0):  # which one image could never show
            model.add(tiles([200], side, bands)[:1], ["wall"])
        found["after add"] = model.predict_proba(images[:2])
        if memory := model.model_.memory:
            moved = [unpacked(own).sum((0, 1), float) for own in memory.movements]
            found["views"] = sketch(np.hstack(moved)[None])
    return {name: np.round(np.array(own, float), 4).tolist() for name, own in found.items()}


def _features(model, image, side, bands):
    """Also at sizes to either side of those at which a stride, or the resizing, changes."""
    sides = {96: (45, 89, 90), 200: (178, 179), 530: (512, 513)}.get(side, ())
    cases = [(tiles([0], side, bands)[0], None), (image, None), (image, wedge(side)[None])]
    cases += [(tiles([250], other, bands)[1], None) for other in sides]
    for other in (int(1.45 * side), int(1.6 * side)) if side < 100 else ():
        places = np.arange(other) * side // other
        cases += [(tiles([0], side, bands)[0][places][:, places], None)]
    cases += [(image // 64, None)]  # so faint that the noise floor counts
    rows = [
        model.model_.rows(
            Batch(np.atleast_3d(one).transpose(2, 0, 1)[None] / np.float32(255), mask), 1
        )
        for one, mask in cases
    ]
    strangeness = model.model_.strangeness(model.model_.votes(np.vstack(rows)))
    sums = sketch(np.vstack(rows))
    return {"features": sums[:-1], "faint": sums[-1], "strangeness": strangeness}


def _maps(model, bands):
    """Of a patchwork with regions of many sizes, whose borders any change moves."""
    y, x = np.indices((200, 200))
    regions = (y * y // 3000 + x * x // 2000) % 3
    image = np.choose(regions if bands == 1 else regions[..., None], tiles([330], 200, bands))
    return {
        "anomaly": model.anomaly_map(image)[1::23, 2::23],
        "areas": np.mean(model.segment(image) == model.classes_[0], axis=1),
    }


def _inspections(model):
    """Of a part that turns, with a defect, a mask, and after learning one more."""
    (good, _), (bad, _) = bracket(7, moves=True), bracket(8, moves=True, pegs=(0, 2))
    results = model.inspect([good, bad, bad], [None, None, wedge(176)])
    found = {"maps": np.array([one.map[5::17, 3::17] for one in results], float)}
    return found | {"after learning": np.log(-model.add([good]).score_samples([good, bad]))}


def _marks(model):
    """Of a coarse surface with a streak, which only its grain shows."""
    piece = photograph("grass")[340:500, 340:500].copy()
    piece[79:82, 30:130] = 255
    [result] = model.inspect([piece])
    return {"maps": np.log(result.map[8::12, 8::12], dtype=float)}


def _labels(model):
    [chances] = model.predict_proba([collage(1)[::2, ::2]])
    return {"areas": chances.mean(1, float)[::8]}


JOBS = {"inspector": _inspections, "surface": _marks, "segmenter": _labels}


def constants(**values):
    """Limits so low that a few images reach them, in whichever module has them."""
    stack = ExitStack()
    for module in [own for name, own in sys.modules.items() if name.startswith("spechist.")]:
        if own := {name: values[name] for name in values if name in vars(module)}:
            stack.enter_context(patch.multiple(module, **own))
    return stack


def models():
    default = spechist.ImageClassifier(keep_images=True)
    yield "colour", default.fit(tiles([0], bands=3)[:2], NAMES[:2])
    turning = spechist.ImageClassifier(rotation_invariant=True)
    yield "turning", turning.fit(tiles([0]), NAMES)
    with constants(MAX_REMEMBERED=6):
        yield "projected", turning.fit(tiles([0, 50, 100]), NAMES * 3)
        with constants(MAX_LANDMARKS=6, MANY_CLASSES=2):
            yield "centres", turning.fit(tiles([0, 50, 100]), NAMES * 3)
    with constants(LEAST_SHARE=0, MOST_SOURCES=1, MAX_SHRUNK=4, SAMPLE_PATCHES=18):
        masks = [wedge(96), None] * 3
        yield "every-cue", spechist.ImageClassifier().fit(tiles([0, 100], 96, 3), NAMES * 2, masks)
        turning.fit(tiles([0], 200)[:2], NAMES[:2])
        yield "added", turning.add(tiles([60], 200), NAMES)
        yield "one-class", turning.fit(tiles([0, 40, 80], 530)[::3], NAMES[:1] * 3)
        yield "five-bands", turning.fit(tiles([0], 720, 5)[:2], NAMES[:2])
    with constants(FULL=Effort(1 << 17, 4, 100), BAD_COPIES_EACH=(1, 1)):
        good, bad = (
            [bracket(i, moves=True, pegs=pegs)[0] for i in (1, 2)] for pegs in ((0, 1, 2), (1,))
        )
        yield (
            "inspector",
            spechist.Inspector(region=np.indices((176, 176)).sum(0) > 20).fit(good, bad=bad),
        )
    with constants(FULL=Effort(1 << 17, 4, 100)):
        yield "surface", spechist.Inspector().fit(tiles([0, 170], 160)[1::3])
    yield "segmenter", spechist.Segmenter().fit([collage()[::2, ::2]], [strokes()[::2, ::2]])
    for method in METHODS:
        options = {} if method == "oca-pixels" else {"filters": "seven", "select": 2, "bins": 6}
        model = spechist.PublishedClassifier(method, **options)
        yield method, model.fit(tiles([0, 50, 100]), NAMES * 3)


if __name__ == "__main__":
    folder = SAVED / str(VERSION)
    folder.mkdir(exist_ok=True)
    for kind, model in models():
        if kind in sys.argv[1:] and not (path := folder / f"{kind}.spechist").exists():
            model.save(path)
    for path in folder.glob("*.spechist"):
        if not path.with_suffix(".json").exists():
            found = answers(spechist.load(path), path.stem)
            path.with_suffix(".json").write_text(json.dumps(found) + "\n")
