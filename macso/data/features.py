"""From stored rows of numbers to a network's input, by what the training rows alone show."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from macso.data.prepared import Array, Rows

Numbers = Sequence[float]


def _chunks(rows: "Rows") -> Iterator["Array"]:
    for places in np.array_split(rows.places, 1 + rows.inputs.size // 2**22):
        yield rows.inputs[places]


def _moments(training: "Rows") -> tuple["Array", "Array", "Array"]:
    """Each column's mean and standard deviation without its gaps, and whether it has any."""
    counts = sum((~np.isnan(chunk)).sum(0) for chunk in _chunks(training))
    filled = np.maximum(counts, 1)
    centre = sum(np.nansum(chunk, 0, np.float64) for chunk in _chunks(training)) / filled
    squares = sum(np.nansum(np.square(chunk - centre), 0) for chunk in _chunks(training))
    spread = np.sqrt(squares / filled)
    spread[spread <= 1e-12 * np.abs(centre)] = 1  # a constant feature
    return centre, spread, np.less(counts, len(training.places))


class Standardiser(nn.Module):
    """Gives each feature a mean of 0 and a standard deviation of 1."""

    def __init__(self, mean: Numbers, std: Numbers) -> None:
        super().__init__()
        self.settings: dict[str, Any] = {"mean": list(mean), "std": list(std)}
        self.mean = nn.Buffer(torch.tensor(mean, dtype=torch.float32))
        self.std = nn.Buffer(torch.tensor(std, dtype=torch.float32))

    @classmethod
    def fitted(cls, training: "Rows", mean: Numbers | None, std: Numbers | None) -> Self:
        """A ``mean`` or ``std`` that is given stands in for the measured one."""
        centre, spread, _ = _moments(training)
        return cls(mean or centre.tolist(), std or spread.tolist())

    def forward(self, inputs: Tensor) -> Tensor:
        return (inputs - self.mean) / self.std


class Tabulator(nn.Module):
    """Standardised numbers with 0 for a gap, a mark for each gap, and one-hot categories.

    Args:
        numbers: the columns of numbers, which ``mean`` and ``std`` belong to.
        gaps: those of them that had gaps in training.
        categories: pairs of a column and a category's number. Any other category gives all zeros.
    """

    def __init__(
        self, numbers: list[int], mean: Numbers, std: Numbers, gaps: list[int], categories: list
    ) -> None:
        super().__init__()
        self.standardiser, self.width = Standardiser(mean, std), len(numbers + gaps + categories)
        places = {"numbers": numbers, "gaps": gaps, "categories": categories}
        self.settings = self.standardiser.settings | places
        self.numbers = nn.Buffer(torch.tensor(numbers, dtype=torch.long))
        self.gaps = nn.Buffer(torch.tensor(gaps, dtype=torch.long))
        self.columns = nn.Buffer(torch.tensor([c for c, _ in categories], dtype=torch.long))
        self.codes = nn.Buffer(torch.tensor([code for _, code in categories], dtype=torch.float32))

    @classmethod
    def fitted(cls, training: "Rows", columns: dict[str, list[str] | None]) -> Self:
        is_number = np.array([categories is None for categories in columns.values()])
        centre, spread, has_gaps = _moments(training)
        seen = [
            [int(column), int(code)]
            for column in np.flatnonzero(~is_number)
            for code in np.unique(training.inputs[training.places, column])
        ]
        numbers, gaps = np.flatnonzero(is_number).tolist(), np.flatnonzero(has_gaps).tolist()
        return cls(numbers, centre[is_number].tolist(), spread[is_number].tolist(), gaps, seen)

    def forward(self, rows: Tensor) -> Tensor:
        parts = []  # some runtimes cannot take a part without columns
        if len(self.numbers):
            values = self.standardiser(rows[:, self.numbers])
            parts.append(torch.where(values.isnan(), 0, values))
        if len(self.gaps):
            parts.append(rows[:, self.gaps].isnan().float())
        if len(self.columns):
            parts.append((rows[:, self.columns] == self.codes).float())
        return torch.cat(parts, 1)
