"""Every way to train a model, by name. The command line reads its options from here."""

from typing import TYPE_CHECKING, Any

from ..base.arguments import Option, check_choice, given_options
from ..published import options as published

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from ..base.prediction import Model
    from ..images import Collection, Workers

METHODS = {"default": "weighs every kind of filter by the evidence; nothing to tune"}
METHODS |= published.METHODS

OPTIONS = {
    "rotation_invariant": Option(bool, "Recognise images at any angle.", ("default",)),
    "keep_images": Option(bool, "Store small copies of the training images.", ("default",)),
    **published.OPTIONS,
}


def train_model(
    method: str,
    images: Collection,
    labels: ArrayLike,
    workers: Workers,
    *,
    seed: int = 0,
    **options: Any,
) -> Model:
    """Train by one of `METHODS`.

    ``options`` are keys of `OPTIONS`. Those that are None or False count as left out, and any
    other that the method does not take is refused.
    """
    check_choice("method", method, METHODS)
    given = given_options(method, options, OPTIONS)
    if method == "default":
        from ..classifier.training import train

        return train(images, labels, workers, **given)
    from ..published.recipes import Recipe, train_published

    return train_published(Recipe(method, seed, **given), images, labels, workers)
