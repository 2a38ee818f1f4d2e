"""Split conformal prediction: sets of classes whose cutoff is fitted on labelled rows."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral, Real
from typing import Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from macso.conformal.cutoffs import as_fraction, class_cutoffs, cutoff, fewest_rows
from macso.conformal.scores import FREE_RANKS, PENALTY, Score, rank_penalty, tails_and_ranks
from macso.metrics.inputs import Array, as_array, as_labels, as_matrix, blocks, row_slices


@dataclass
class ConformalSets:
    """Predicts sets of classes that hold the true class with a probability of at least `coverage`.

    The probability is an average over new rows, and over the rows given to `fit`. Both must be
    exchangeable, as independent draws from one population are. So `fit` needs rows that played no
    part in training, selecting or calibrating the model. A set may be empty.

    Args:
        coverage: the share of sets that should hold the true class.
        score: how a class k of rank r is scored. "lac" is ``1 - p_k`` (Sadinle et al., 2019), which
            gives the smallest sets. "aps" is the sum of the r largest probabilities (Romano et al.,
            2020). "raps" adds ``penalty * max(0, r - free_ranks)`` (Angelopoulos et al., 2021).
        by_class: whether each class gets its own cutoff. The guarantee then holds within every
            class, and so also if the shares of the classes change.
        penalty: for RAPS, the cost of each rank beyond `free_ranks`.
        free_ranks: for RAPS, the number of ranks that cost nothing.
        seed: if given, APS and RAPS count only a random share of the class's own probability, as
            their papers do. The sets are smaller, but a row may get another set each time.
        cutoffs: for each class, the value of ``1 - score`` from which it is in the set. For LAC,
            this is a probability. `fit` sets them.

    Example:
        >>> from macso.conformal import ConformalSets
        >>> probs = [[0.9, 0.1], [0.2, 0.8], [0.6, 0.4], [0.3, 0.7]]
        >>> sets = ConformalSets(coverage=0.8).fit(probs, [0, 1, 1, 1])
        >>> sets.predict([[0.95, 0.05], [0.5, 0.5]]).tolist()
        [[True, False], [True, True]]
    """

    coverage: float = 0.9
    score: Score = "lac"
    by_class: bool = False
    _: KW_ONLY
    penalty: float = PENALTY
    free_ranks: int = FREE_RANKS
    seed: int | None = None
    cutoffs: list[float] = field(default_factory=list, repr=False)

    def __post_init__(self) -> None:
        as_fraction(self.coverage)
        if self.score not in get_args(Score):
            raise ValueError(f"score must be 'lac', 'aps' or 'raps', not {self.score!r}")
        if not (isinstance(self.penalty, Real) and 0 <= self.penalty < math.inf):
            raise ValueError(f"penalty must be a number from 0 on, not {self.penalty!r}")
        if not (isinstance(self.free_ranks, Integral) and self.free_ranks >= 0):
            raise ValueError(f"free_ranks must be an integer from 0 on, not {self.free_ranks!r}")
        self._random: np.random.Generator | None = (
            None if self.seed is None else np.random.default_rng(self.seed)
        )

    def fit(self, probs: ArrayLike, labels: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Set the cutoffs. With too few rows for the coverage, warn and give full sets.

        Args:
            probs: the probabilities of held-out rows, of shape (rows, classes).
            labels: their true classes, as column indices.
            groups: equal for rows that are not independent, such as the visits of one patient.
                Every group then counts equally, and only the groups need be exchangeable. The
                guarantee is for a row that is drawn at random from a new group. By class, it is
                for a row of that class, drawn from a new group that has such rows.

        Returns:
            This object.

        Example:
            >>> from macso.conformal import ConformalSets
            >>> probs = [[0.9, 0.1], [0.2, 0.8], [0.6, 0.4], [0.3, 0.7]]
            >>> ConformalSets(coverage=0.6).fit(probs, [0, 1, 1, 1]).cutoffs
            [0.7, 0.7]
        """
        matrix = as_matrix(probs, "probabilities")
        targets, classes = as_labels(labels, matrix), matrix.shape[1]
        codes = None if groups is None else _group_codes(groups, len(targets))
        true = np.empty(len(targets))
        for rows, conformity in self._conformity(matrix):
            true[rows] = conformity[np.arange(len(conformity)), targets[rows]]
        if self.by_class:
            self.cutoffs = class_cutoffs(true, targets, classes, self.coverage, codes)
        else:
            self.cutoffs = [cutoff(true, self.coverage, codes)] * classes
        self._warn_of_few("rows" if codes is None else "groups")
        return self

    def predict(self, probs: ArrayLike) -> Array:
        """Return whether each class is in each row's set.

        Args:
            probs: probabilities of shape (rows, classes), from the model that `fit` saw.

        Returns:
            A boolean array of the same shape.

        Example:
            >>> from macso.conformal import ConformalSets
            >>> ConformalSets(cutoffs=[0.2, 0.2, 0.2]).predict([[0.6, 0.3, 0.1]]).tolist()
            [[True, True, False]]
        """
        if not len(self.cutoffs):
            raise ValueError("there are no cutoffs yet; call fit first")
        matrix, cutoffs = as_matrix(probs, "probabilities"), np.array(self.cutoffs)
        if matrix.shape[1] != len(cutoffs):
            raise ValueError(f"there are {matrix.shape[1]} classes, but fit saw {len(cutoffs)}")
        sets = np.empty(matrix.shape, bool)
        for rows, conformity in self._conformity(matrix):
            np.greater_equal(conformity, cutoffs, out=sets[rows])
        return sets

    def scores(self, probs: ArrayLike) -> Array:
        """Return the score of each class in each row. It is low for a plausible class.

        Args:
            probs: probabilities of shape (rows, classes).

        Returns:
            A float64 array of the same shape.

        Example:
            >>> from macso.conformal import ConformalSets
            >>> ConformalSets(score="aps").scores([[0.3, 0.5, 0.2]]).round(2).tolist()
            [[0.8, 0.5, 1.0]]
        """
        matrix = as_matrix(probs, "probabilities")
        return 1 - np.concatenate([conformity for _, conformity in self._conformity(matrix)])

    def _conformity(self, matrix: Array) -> Iterator[tuple[slice, Array]]:
        """Yield each block of rows, once it is checked, with 1 minus the score of its classes."""
        checked = blocks(matrix, np.zeros(len(matrix), np.intp))
        for rows, (probs, _, _) in zip(row_slices(matrix), checked, strict=True):
            if self.score == "lac":
                yield rows, probs
                continue
            conformity, ranks = tails_and_ranks(probs)
            if self._random:
                conformity += self._random.random((len(probs), 1)) * probs
            if self.score == "raps":
                conformity -= rank_penalty(ranks, self.penalty, self.free_ranks)
            yield rows, conformity

    def _warn_of_few(self, unit: str) -> None:
        if not (short := np.flatnonzero(np.isneginf(self.cutoffs)).tolist()):
            return
        text = f"a coverage of {self.coverage:g} needs at least {fewest_rows(self.coverage)} {unit}"
        if self.by_class:
            named = ", ".join(map(str, short[:10])) + (", ..." if short[10:] else "")
            text += f" of each class, so the classes that have fewer are in every set: {named}"
        else:
            text += ", so every set holds all classes"
        warnings.warn(text, stacklevel=3)


def _group_codes(groups: ArrayLike, rows: int) -> Array:
    """Return a number for each row's group, after checking that every row has a group."""
    names = as_array(groups)
    if names.shape != (rows,):
        raise ValueError(f"there are {rows} rows, but the groups have shape {names.shape}")
    try:
        distinct, codes = np.unique(names, return_inverse=True)
    except TypeError:
        raise ValueError("groups must be all numbers or all texts, with none missing") from None
    if (distinct != distinct).any():
        raise ValueError(f"the group of row {(names != names).argmax()} is missing")
    return codes
