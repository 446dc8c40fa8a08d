"""The kinds of model, and loading any of them."""

import os
from importlib import import_module
from typing import Any

from ..base.records import decode
from ..errors import InputError
from ..files.archive import read_archive
from .migrations import migrate

#: Each kind's record and its estimator, which has ``from_model``, by the record's tag. Only the
#: kind in the file is imported.
KINDS = {
    "classifier": ("classifier.model.ClassifierModel", "classifier.estimator.ImageClassifier"),
    "segmenter": ("segmenter.model.SegmenterModel", "segmenter.estimator.Segmenter"),
    "inspector": ("inspector.model.InspectorModel", "inspector.estimator.Inspector"),
    "published": ("published.model.PublishedModel", "published.classifier.PublishedClassifier"),
}


def load(path: str | os.PathLike[str]) -> Any:
    """A saved model, as a fitted estimator. Nothing in the file is run.

    Parameters
    ----------
    path : str or path
        A file written by an estimator's ``save`` or by ``spechist train``.

    Returns
    -------
    estimator
        Of the class that saved it.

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
    return _imported(KINDS[model.TAG][1]).from_model(model)


def read_model(path: str | os.PathLike[str], *tags: str) -> Any:
    """A saved model as plain arrays, without scikit-learn. ``tags`` limits its kind."""
    document, arrays = read_archive(path)
    try:
        node = migrate(document["model"], document["version"])
        if node["type"] not in KINDS:
            raise InputError(f"this spechist knows no kind of model called {node['type']!r}")
        model = decode(node, _imported(KINDS[node["type"]][0]), "model", arrays)
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
        raise InputError(f"{path}: not a valid model: {error}") from error
    if tags and model.TAG not in tags:
        raise InputError(f"{path}: the kind of model is {model.TAG}, not {' or '.join(tags)}")
    return model


def read_inspector(path: str | os.PathLike[str]) -> Any:
    """The `InspectorModel` of either kind of file that inspects."""
    from ..inspector.model import inspector_of

    return inspector_of(read_model(path), path)


def _imported(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    return getattr(import_module(f"..{module}", __package__), attribute)
