"""Three-layer perceptrons as plain arrays."""

from dataclasses import dataclass

import numpy as np

from ..base.records import check_arrays


@dataclass(frozen=True, eq=False)
class Perceptrons:
    """Three-layer perceptrons with tanh units: one with an output a class, or one a class."""

    TAG = "perceptrons"

    hidden_weights: np.ndarray  # networks x features x units
    hidden_biases: np.ndarray  # networks x units
    output_weights: np.ndarray  # networks x units x outputs
    output_biases: np.ndarray  # networks x outputs

    def __post_init__(self) -> None:
        check_arrays(
            self, hidden_weights="nfu", hidden_biases="nu", output_weights="nuo", output_biases="no"
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.hidden_weights.shape[1], self.output_biases.size

    def scores(self, rows: np.ndarray) -> np.ndarray:
        networks = zip(self.hidden_weights, self.hidden_biases, self.output_weights, strict=True)
        outputs = [np.tanh(rows @ hidden + biases) @ output for hidden, biases, output in networks]
        return np.hstack(outputs) + self.output_biases.ravel()

    def describe(self) -> str:
        networks, units = self.hidden_biases.shape
        subject = "One perceptron" if networks == 1 else "A perceptron for each class"
        return f"{subject}, with {units} hidden units, decides."
