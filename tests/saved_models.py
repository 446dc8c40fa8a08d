"""Small models of every kind. Run this once when the format's version rises, and keep the old."""

import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
from mosaics import photograph

import spechist
from spechist.files.archive import VERSION
from spechist.published.options import METHODS

SAVED = Path(__file__).with_name("saved")
NAMES = ["brick", "grass", "gravel"]


def tiles(tops, colour=False):
    """One tile of each photograph for each top."""
    grey = [photograph(name)[top : top + 24, :24] for top in tops for name in NAMES]
    return [np.dstack([tile, tile.T, tile // 2]) for tile in grey] if colour else grey


def answers(model, colour):
    """All that a model says of some images that it has not seen."""
    images = tiles([300, 400], colour)
    found = {"log probabilities": np.log(model.predict_proba(images) + 1e-12)}
    if isinstance(model, spechist.ImageClassifier):
        found["novelty"] = model.novelty(images)
        found["anomaly"] = [model.anomaly_map(image).mean() for image in images]
        found["areas"] = [np.mean(model.segment(image) == NAMES[0]) for image in images]
    return {name: np.round(np.array(own, float), 4).tolist() for name, own in found.items()}


def models():
    default = spechist.ImageClassifier(keep_images=True)
    yield "colour", default.fit(tiles([0], colour=True)[:2], NAMES[:2])
    turning = spechist.ImageClassifier(rotation_invariant=True)
    yield "turning", turning.fit(tiles([0]), NAMES)
    with patch("spechist.classifier.training.MAX_REMEMBERED", 6):
        yield "projected", turning.fit(tiles([0, 50, 100]), NAMES * 3)
        with patch.multiple("spechist.classifier.learning", MAX_LANDMARKS=6, MANY_CLASSES=2):
            yield "centres", turning.fit(tiles([0, 50, 100]), NAMES * 3)
    for method in METHODS:
        options = {} if method == "oca-pixels" else {"filters": "seven", "select": 2, "bins": 6}
        model = spechist.PublishedClassifier(method, **options)
        yield method, model.fit(tiles([0, 50, 100]), NAMES * 3)


if __name__ == "__main__":
    folder = SAVED / str(VERSION)
    folder.mkdir(parents=True)
    for kind, model in models():
        model.save(folder / f"{kind}.spechist")
        (folder / f"{kind}.json").write_text(json.dumps(answers(model, kind == "colour")) + "\n")
