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
SAMPLED_ROWS = 50_000  # Quantiles are taken from at most this many training rows.
NORMAL_IQR = 1.35  # the interquartile range of a normal distribution, in standard deviations
LIMIT = 3.0  # of a robustly scaled number
NARROWEST_RAMP = 1e-3  # in units of the column's spread; a narrower ramp would magnify rounding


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


def _softly_clipped(z: Tensor, limit: float) -> Tensor:
    """Return numbers that follow z near 0, and never pass the limit."""
    z = z.clamp(-1e6, 1e6)  # A larger number's square could overflow.
    return z * torch.rsqrt(1 + (z / limit).square())


def _ramps_of(values: Array, count: int) -> list[list[float]]:
    """Return the start, the end and the mean of each ramp between the quantiles of some values."""
    edges = np.quantile(values, np.linspace(0, 1, count + 1))
    edges = edges[np.diff(edges, prepend=-np.inf) > NARROWEST_RAMP]
    if len(edges) < 3:  # A single ramp would only repeat the number.
        return []
    means = ((values - edges[:-1, None]) / np.diff(edges)[:, None]).clip(0, 1).mean(1)
    return np.column_stack([edges[:-1], edges[1:], means]).tolist()


class _Ramps(nn.Module):
    """Computes the ramps of a `Tabulator` from its standardised numbers."""

    def __init__(self, ramps: Sequence[Numbers]) -> None:
        super().__init__()
        index, start, end, mean = torch.tensor(ramps, dtype=torch.float32).T.contiguous()
        self.index, self.start, self.mean = (nn.Buffer(x) for x in (index.long(), start, mean))
        self.slope = nn.Buffer(1 / (end - start))

    def forward(self, values: Tensor) -> Tensor:
        chosen = values.gather(1, self.index.expand(values.shape[0], -1))
        return chosen.sub_(self.start).mul_(self.slope).clamp_(0, 1).sub_(self.mean)


class Tabulator(nn.Module):
    """Turns table rows into standardised numbers, missing-value flags and one-hot categories.

    A missing number becomes 0, which is the training rows' centre.

    Args:
        numbers: the indices of the numeric columns.
        mean: the centre of each numeric column, which is its mean or its median.
        std: the spread of each numeric column.
        gaps: the indices of the columns that had missing values in training. Each gets a flag.
        categories: pairs of a column index and a category index, one for each one-hot output. A
            category that is not listed gives all zeros.
        always_one: the outputs that were 1 in every training row, such as the flag of an empty
            column. They stay 1, so that a column that never varied has no effect.
        limit: if given, a standardised number z is softly clipped, to z / sqrt(1 + (z / limit)²).
        ramps: further outputs, each of which rises by 1 while a standardised number goes from one
            value to another (Gorishniy et al., 2022). Each is given as the index into ``numbers``,
            those two values, and the ramp's mean over the training rows, which is subtracted.
    """

    def __init__(
        self,
        numbers: list[int],
        mean: Numbers,
        std: Numbers,
        gaps: list[int],
        categories: list,
        always_one: Sequence[int] = (),
        limit: float | None = None,
        ramps: Sequence[Numbers] = (),
    ) -> None:
        super().__init__()
        self.standardiser, self.limit = Standardiser(mean, std), limit
        self.width = len(numbers + gaps + categories) + len(ramps)
        places = {"numbers": numbers, "gaps": gaps, "categories": categories}
        self.settings = self.standardiser.settings | places | {"always_one": list(always_one)}
        self.settings |= {"limit": limit, "ramps": list(ramps)}
        self.ramps = _Ramps(ramps) if ramps else None
        self.numbers = nn.Buffer(torch.tensor(numbers, dtype=torch.long))
        self.gaps = nn.Buffer(torch.tensor(gaps, dtype=torch.long))
        self.columns = nn.Buffer(torch.tensor([c for c, _ in categories], dtype=torch.long))
        self.codes = nn.Buffer(torch.tensor([code for _, code in categories], dtype=torch.float32))
        self.is_one = nn.Buffer(torch.tensor([n in always_one for n in range(self.width)]))
        self.has_ones = bool(always_one)

    @classmethod
    def fitted(
        cls,
        training: Rows,
        columns: Sequence[Column],
        robust: bool = False,
        ramps: int | None = None,
    ) -> Self:
        """Return a tabulator for the numbers, missing values and categories of these rows.

        With ``robust``, numbers are scaled by their median and interquartile range, and softly
        clipped. Each number also gets up to ``ramps`` ramps, which lie between its quantiles.
        """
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
        sample = training.inputs[training.places[:: 1 + len(training.places) // SAMPLED_ROWS]]
        found = []
        for index, values in enumerate(np.array(sample[:, numbers].T, np.float64)):
            present = np.sort(values[~np.isnan(values)])
            if not (std[index] and len(present)):
                continue
            if robust:
                low, mean[index], high = np.quantile(present, [0.25, 0.5, 0.75]).tolist()
                std[index] = (high - low) / NORMAL_IQR or std[index]
            if ramps:
                z = (present - mean[index]) / std[index]
                found += [[index, *ramp] for ramp in _ramps_of(z, ramps)]
        return cls(numbers, mean, std, gaps, seen, always_one, LIMIT if robust else None, found)

    def encoded(self, rows: Rows) -> Rows:
        """Return the rows with the network's inputs in place of their stored inputs."""
        inputs = np.empty((len(rows.places), self.width), np.float32)
        for part in np.array_split(np.arange(len(inputs)), 1 + inputs.size // 2**18):
            stored = np.asarray(rows.inputs[rows.places[part]])
            inputs[part] = self(torch.from_numpy(stored)).numpy()
        return rows._replace(inputs=inputs, places=np.arange(len(inputs)))

    def forward(self, rows: Tensor) -> Tensor:
        parts = []  # some ONNX runtimes cannot concatenate a part that has no columns
        if len(self.numbers):
            values = self.standardiser(rows[:, self.numbers])
            values = torch.where(values.isnan(), 0, values)
            parts.append(_softly_clipped(values, self.limit) if self.limit else values)
        if len(self.gaps):
            parts.append(rows[:, self.gaps].isnan().float())
        if len(self.columns):
            parts.append((rows[:, self.columns] == self.codes).float())
        if self.ramps:
            parts.append(self.ramps(values))
        joined = torch.cat(parts, 1)
        return torch.where(self.is_one, 1, joined) if self.has_ones else joined
