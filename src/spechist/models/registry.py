"""Fitted models to files and back.

A model is a tree of frozen dataclasses. A file chooses only among the classes that the fields'
type hints name, and each class checks its own shapes as it is built.
"""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..base.records import decode
from ..errors import InputError
from ..files.archive import read_archive

if TYPE_CHECKING:
    from ..base.prediction import Model

#: Each kind of model, with its estimator. Only the kind in the file is imported.
KINDS = {
    "Recogniser": ("classifier.model.Recogniser", "classifier.estimator.ImageClassifier"),
    "PublishedModel": ("published.model.PublishedModel", "published.estimator.PublishedClassifier"),
}


def load(path: str | os.PathLike[str]) -> Any:
    """A saved model, as a fitted estimator. Nothing in the file is run.

    Parameters
    ----------
    path : str or path
        A file written by an estimator's ``save`` or by ``spechist train``.

    Returns
    -------
    ImageClassifier or PublishedClassifier

    Raises
    ------
    InputError
        If the file is truncated, altered, not a model, or from a newer version.

    Examples
    --------
    >>> import tempfile, numpy as np, spechist
    >>> noise = np.random.default_rng(0).random((4, 32, 32))
    >>> images = [noise[0], noise[1], np.sort(noise[2]), np.sort(noise[3])]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = spechist.ImageClassifier().fit(images, [7, 7, 9, 9]).save(f"{folder}/model.npz")
    ...     load(f"{folder}/model.npz").predict(images).tolist()
    [7, 7, 9, 9]
    """
    model = read_model(path)
    return _imported(KINDS[type(model).__name__][1]).from_model(model)


def read_model(path: str | os.PathLike[str]) -> Model:
    """A saved model as plain arrays, without scikit-learn."""
    document, arrays = read_archive(path)
    try:
        node = document["model"]
        if node["type"] not in KINDS:
            raise InputError(f"this spechist knows no kind of model called {node['type']!r}")
        return decode(node, _imported(KINDS[node["type"]][0]), "model", arrays)
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise InputError(f"{path}: not a valid model: {error}") from error


def _imported(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    return getattr(import_module(f"..{module}", __package__), attribute)
