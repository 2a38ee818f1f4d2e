"""Values of more than 8 bits, scaled to 8 by the range that the training images use."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from macso.data.prepared import Array
from macso.system.errors import UserError

SAMPLED = 1024  # values of each image, at least
OUTLIERS = 1e-4  # the share of values at either end that may be left out of the range


def range_of(images: Iterable[Array]) -> tuple[float, float] | None:
    """The lowest and highest value, unless a few hot pixels would squeeze all the others."""
    rng, samples, ends = np.random.RandomState(0), [], []
    for image in images:
        values = image.ravel()
        if not np.isfinite(values).all():
            raise UserError("an image has values that are not finite")
        ends += [float(values.min()), float(values.max())]
        sample = (
            values if len(values) <= SAMPLED else values[rng.randint(len(values), size=SAMPLED)]
        )
        samples.append(sample.astype(np.float32))
    if not ends:
        return None
    low, high = min(ends), max(ends)
    if low == high:
        raise UserError(f"every value of the training images is {low:g}")
    inner = np.quantile(np.concatenate(samples), [OUTLIERS, 1 - OUTLIERS]).tolist()
    return (inner[0], inner[1]) if 0 < inner[1] - inner[0] < (high - low) / 2 else (low, high)


@dataclass
class Scaler:
    """Scales one block's images, and keeps account of how well they fit the range."""

    low: float
    high: float
    images: int = 0
    values: int = 0
    clipped: int = 0
    lowest: float = np.inf
    highest: float = -np.inf

    def to_8_bits(self, image: Array) -> Array:
        if not np.isfinite(image).all():
            raise UserError("an image has values that are not finite")
        self.lowest = min(self.lowest, float(image.min()))
        self.highest = max(self.highest, float(image.max()))
        levels = ((image.astype(np.float64) - self.low) * (255 / (self.high - self.low))).round()
        self.images += 1
        self.values += levels.size
        self.clipped += int(((levels < 0) | (levels > 255)).sum())
        return levels.clip(0, 255).astype(np.uint8)

    def check(self, block: str) -> None:
        """Values on another scale than the training images' would all be black, or all white."""
        used = (self.highest - self.lowest) / (self.high - self.low)
        share = self.clipped / self.values
        if 0 < used < 2 / 255 or (used > 4 and share > 0.25) or share > 0.99:
            raise UserError(
                f"{block} has values from {self.lowest:g} to {self.highest:g}, but the training "
                f"images from {self.low:g} to {self.high:g}. Save all images on one scale."
            )
