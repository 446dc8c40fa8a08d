"""What the trials of an evaluation found, and the figures that sum it up."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..base.prediction import Model
from .splits import Split

if TYPE_CHECKING:
    from .pool import Pool


class Answers(NamedTuple):
    """One entry for each time that an image was tested."""

    trial: np.ndarray
    image: np.ndarray
    truth: np.ndarray
    guess: np.ndarray
    confidence: np.ndarray  # the probability of the guess
    rank: np.ndarray  # how many classes came before the true one

    @staticmethod
    def of(trial: int, images: np.ndarray, truth: np.ndarray, probabilities: np.ndarray) -> Answers:
        """Of classes that tie, the first is the guess, as it is in prediction."""
        own = np.take_along_axis(probabilities, truth[:, None], 1)
        earlier = np.arange(probabilities.shape[1]) < truth[:, None]
        rank = ((probabilities > own) | ((probabilities == own) & earlier)).sum(1)
        trials = np.full(len(images), trial)
        return Answers(trials, images, truth, probabilities.argmax(1), probabilities.max(1), rank)


class Spread(NamedTuple):
    """A figure over the trials."""

    mean: float
    worst: float
    best: float

    @staticmethod
    def of(values: np.ndarray) -> Spread:
        return Spread(float(values.mean()), float(values.min()), float(values.max()))


class Roc(NamedTuple):
    sought: int  # the rarer class
    false_alarms: np.ndarray
    found: np.ndarray
    area: float


class ClassScore(NamedTuple):
    """Over all trials. A share of nothing is None."""

    label: str
    images: int  # tested in some trial
    tests: int
    recall: float | None
    precision: float | None
    mistaken_for: str | None  # most often


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Every answer that a method gave, over all the trials."""

    pool: Pool
    method: str
    splits: list[Split]
    answers: Answers
    model: Model  # of the first trial
    protocol: str
    caveats: list[str]

    def accuracies(self, top: int = 1) -> np.ndarray:
        """Each trial's share of test images whose class is among the ``top`` likeliest."""
        trial = self.answers.trial
        return np.bincount(trial, self.answers.rank < top) / np.bincount(trial)

    def balanced_accuracies(self) -> np.ndarray:
        """Each trial's mean recall, in which a small class counts as much as a large one."""
        tests, right = np.zeros((2, len(self.splits), len(self.pool.classes)))
        np.add.at(tests, (self.answers.trial, self.answers.truth), 1)
        np.add.at(right, (self.answers.trial, self.answers.truth), self.answers.rank == 0)
        return (right / np.maximum(tests, 1)).sum(1) / (tests > 0).sum(1)

    def figures(self, top: int) -> dict[str, Spread]:
        """The headline figures by name. Top-k is left out where it could not be missed."""
        figures = {"accuracy": self.accuracies(), "balanced accuracy": self.balanced_accuracies()}
        if 1 < top < len(self.pool.classes):
            figures[f"top-{top} accuracy"] = self.accuracies(top)
        return {name: Spread.of(values) for name, values in figures.items()}

    def interval(self) -> tuple[float, float]:
        """Wilson's 95 % interval of the accuracy, for one trial's number of test images."""
        share, slack = self.accuracies().mean(), 1.96**2 * len(self.splits) / len(self.answers.rank)
        reach = math.sqrt(slack * share * (1 - share) + slack**2 / 4)
        return (share + slack / 2 - reach) / (1 + slack), (share + slack / 2 + reach) / (1 + slack)

    @cached_property
    def baseline(self) -> float:
        """The accuracy of always naming the class that is commonest among the tested images."""
        return float(np.bincount(self.answers.truth).max() / len(self.answers.truth))

    @property
    def beats_baseline(self) -> bool:
        return bool(self.interval()[0] > self.baseline)

    @property
    def near_chance(self) -> bool:
        """Whether, with classes counted alike, it gets under a third of the way to no mistakes."""
        chance = 1 / len(np.unique(self.answers.truth))
        return bool(self.balanced_accuracies().mean() < chance + (1 - chance) / 3)

    @property
    def verdict(self) -> str:
        """How the accuracy stands to the `baseline`, in words."""
        commonest = self.pool.classes[np.bincount(self.answers.truth).argmax()]
        words = f"Always answering {commonest} would get {100 * self.baseline:.1f} %."
        if self.beats_baseline:
            return words
        if np.mean(self.answers.rank == 0) <= self.baseline:
            return f"{words} The model is no better than that."
        return f"{words} On so few test images, the model may be no better than that."

    def roc(self) -> Roc | None:
        """Over all trials, if there are two classes and both were tested."""
        answers, sizes = self.answers, np.bincount(self.answers.truth, minlength=2)
        if len(self.pool.classes) != 2 or not sizes.all():
            return None
        from sklearn.metrics import auc, roc_curve

        sought = int(sizes.argmin())
        odds = np.where(answers.guess == sought, answers.confidence, 1 - answers.confidence)
        false_alarms, found, _ = roc_curve(answers.truth == sought, odds)
        return Roc(sought, false_alarms, found, float(auc(false_alarms, found)))

    @cached_property
    def confusion(self) -> np.ndarray:
        """Counts: true classes x guesses."""
        counts = np.zeros((len(self.pool.classes),) * 2, np.int32)
        np.add.at(counts, (self.answers.truth, self.answers.guess), 1)
        return counts

    def class_scores(self) -> list[ClassScore]:
        """The weakest class first, and the untested last."""
        labels, tested = self.pool.classes.tolist(), np.unique(self.answers.image)
        sizes = np.bincount(self.pool.codes[tested], minlength=len(labels)).tolist()
        guessed, scores = self.confusion.sum(0).tolist(), []
        for code, row in enumerate(self.confusion):
            right, tests = int(row[code]), int(row.sum())
            rival = np.where(np.arange(len(row)) == code, 0, row).argmax()
            scores.append(
                ClassScore(
                    labels[code],
                    sizes[code],
                    tests,
                    right / tests if tests else None,
                    right / guessed[code] if guessed[code] else None,
                    labels[rival] if right < tests else None,
                )
            )
        return sorted(scores, key=lambda score: math.inf if score.recall is None else score.recall)
