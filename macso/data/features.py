"""Turns stored feature vectors and table rows into a network's input.

Each module is fitted on the training rows of one run. Its ``settings`` are the arguments that
rebuild it, which an exported model stores.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from macso.data.prepared import Array, Rows
from macso.data.tables.schema import Column

Numbers = Sequence[float]


def _chunks(rows: Rows) -> Iterator[Array]:
    """Yield the rows' inputs in pieces of a few million values, to bound the memory."""
    for places in np.array_split(rows.places, 1 + rows.inputs.size // 2**22):
        yield rows.inputs[places]


def _moments(training: Rows) -> tuple[Array, Array, Array]:
    """Return each column's mean, its standard deviation, and its number of missing values.

    The standard deviation of a constant or empty column is exactly 0.
    """
    counts = sum((~np.isnan(chunk)).sum(0) for chunk in _chunks(training))
    filled = np.maximum(counts, 1)
    centre = sum(np.nansum(chunk, 0, np.float64) for chunk in _chunks(training)) / filled
    squares = sum(np.nansum(np.square(chunk - centre), 0) for chunk in _chunks(training))
    spread = np.sqrt(squares / filled)
    spread[spread <= 1e-12 * np.abs(centre)] = 0
    return centre, spread, np.subtract(len(training.places), counts)


class Standardiser(nn.Module):
    """Gives each feature a mean of 0 and a standard deviation of 1.

    A feature whose ``std`` is 0 always becomes 0. It never varied in training, so the weights
    that it would reach are still random.
    """

    def __init__(self, mean: Numbers, std: Numbers) -> None:
        super().__init__()
        self.settings: dict[str, Any] = {"mean": list(mean), "std": list(std)}
        self.mean = nn.Buffer(torch.tensor(mean, dtype=torch.float32))
        self.std = nn.Buffer(torch.tensor([x or math.inf for x in std], dtype=torch.float32))

    @classmethod
    def fitted(
        cls, training: Rows, mean: Numbers | None, std: Numbers | None, encoded: bool = False
    ) -> Self:
        """Return a standardiser for the training rows.

        A given ``mean`` or ``std`` replaces the measured value. ``encoded`` says that an encoder
        made the features.
        """
        centre, spread, _ = _moments(training)
        if encoded:  # an encoder's features share one scale, so a constant feature is safe to keep
            spread[spread == 0] = 1
        return cls(mean or centre.tolist(), std or spread.tolist())

    def forward(self, inputs: Tensor) -> Tensor:
        return (inputs - self.mean) / self.std


class Tabulator(nn.Module):
    """Turns table rows into standardised numbers, missing-value flags and one-hot categories.

    A missing number becomes 0, which is the training mean.

    Args:
        numbers: the indices of the numeric columns.
        mean: the mean of each numeric column.
        std: the standard deviation of each numeric column.
        gaps: the indices of the columns that had missing values in training. Each gets a flag.
        categories: pairs of a column index and a category index, one for each one-hot output. A
            category that is not listed gives all zeros.
        always_one: the outputs that were 1 in every training row, such as the flag of an empty
            column. They stay 1, so that a column that never varied has no effect.
    """

    def __init__(
        self,
        numbers: list[int],
        mean: Numbers,
        std: Numbers,
        gaps: list[int],
        categories: list,
        always_one: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self.standardiser, self.width = Standardiser(mean, std), len(numbers + gaps + categories)
        places = {"numbers": numbers, "gaps": gaps, "categories": categories}
        self.settings = self.standardiser.settings | places | {"always_one": list(always_one)}
        self.numbers = nn.Buffer(torch.tensor(numbers, dtype=torch.long))
        self.gaps = nn.Buffer(torch.tensor(gaps, dtype=torch.long))
        self.columns = nn.Buffer(torch.tensor([c for c, _ in categories], dtype=torch.long))
        self.codes = nn.Buffer(torch.tensor([code for _, code in categories], dtype=torch.float32))
        self.is_one = nn.Buffer(torch.tensor([n in always_one for n in range(self.width)]))
        self.has_ones = bool(always_one)

    @classmethod
    def fitted(cls, training: Rows, columns: Sequence[Column]) -> Self:
        """Return a tabulator for the numbers, missing values and categories of these rows."""
        is_number = np.array([column.kind != "category" for column in columns])
        centre, spread, missing = _moments(training)
        seen = [
            [int(column), int(code)]
            for column in np.flatnonzero(~is_number)
            for code in np.unique(training.inputs[training.places, column])
        ]
        numbers, gaps = np.flatnonzero(is_number).tolist(), np.flatnonzero(missing).tolist()
        constant = [missing[column] == len(training.places) for column in gaps]
        constant += [spread[column] == 0 for column, _ in seen]
        always_one = (len(numbers) + np.flatnonzero(constant)).tolist()
        mean, std = centre[is_number].tolist(), spread[is_number].tolist()
        return cls(numbers, mean, std, gaps, seen, always_one)

    def forward(self, rows: Tensor) -> Tensor:
        parts = []  # some ONNX runtimes cannot concatenate a part that has no columns
        if len(self.numbers):
            values = self.standardiser(rows[:, self.numbers])
            parts.append(torch.where(values.isnan(), 0, values))
        if len(self.gaps):
            parts.append(rows[:, self.gaps].isnan().float())
        if len(self.columns):
            parts.append((rows[:, self.columns] == self.codes).float())
        joined = torch.cat(parts, 1)
        return torch.where(self.is_one, 1, joined) if self.has_ones else joined
