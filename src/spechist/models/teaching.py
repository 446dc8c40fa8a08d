"""More good or bad parts for either kind of model that inspects."""

from dataclasses import replace

import numpy as np

from ..classifier.model import ClassifierModel
from ..classifier.training import extend
from ..images import Collection, Workers
from ..inspector.model import InspectorModel, inspector_of
from ..inspector.training import add_bad, add_good


def taught[Inspecting: (InspectorModel, ClassifierModel)](
    model: Inspecting, good: Collection | None, bad: Collection | None, workers: Workers
) -> Inspecting:
    """A model of the same kind that has also seen these parts. Bad parts' masks mark defects."""
    inspector_of(model, "the model")
    if isinstance(model, InspectorModel):
        model = add_good(model, good, workers) if good else model
        return add_bad(model, bad, workers) if bad else model
    if good:
        model = extend(model, good, np.repeat(model.classes, len(good)), workers)
    if bad:
        model = replace(model, inspector=add_bad(inspector_of(model, "the model"), bad, workers))
    return model
