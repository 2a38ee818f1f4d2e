"""Scales images of more than 8 bits to 8 bits, by the range of values in the training images."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from macso.data.prepared import Array
from macso.system.errors import UserError

Range = tuple[float, float]  # the values that become 0 and 255
SAMPLED = 1024  # the most values of one image that the quantiles are estimated from
OUTLIERS = 1e-4  # the share of values at either end that may be left out of the range


def range_of(images: Iterable[Array]) -> Range | None:
    """Return the lowest and highest value of the images, or None if there are no images.

    If a few outliers, such as hot pixels, take up more than half of that range, they are left out.
    """
    rng, samples, ends = np.random.RandomState(0), [], []
    for image in images:
        values = image.ravel()
        if not np.isfinite(values).all():
            raise UserError("an image has values that are not finite")
        ends += [float(values.min()), float(values.max())]
        if len(values) > SAMPLED:
            values = values[rng.randint(len(values), size=SAMPLED)]
        samples.append(values.astype(np.float32))
    if not ends:
        return None
    low, high = min(ends), max(ends)
    if low == high:
        raise UserError(f"every value of the training images is {low:g}")
    inner = np.quantile(np.concatenate(samples), [OUTLIERS, 1 - OUTLIERS]).tolist()
    return (inner[0], inner[1]) if 0 < inner[1] - inner[0] < (high - low) / 2 else (low, high)


@dataclass
class Scaler:
    """Scales the images of one block, and records how well they fit the range."""

    low: float
    high: float
    images: int = 0
    values: int = 0
    clipped: int = 0  # the number of values outside the range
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
        """Refuse a block whose scale differs so much that it would be all black or all white."""
        used = (self.highest - self.lowest) / (self.high - self.low)
        share = self.clipped / self.values
        if 0 < used < 2 / 255 or (used > 4 and share > 0.25) or share > 0.99:
            raise UserError(
                f"{block} has values from {self.lowest:g} to {self.highest:g}, but the training "
                f"images from {self.low:g} to {self.high:g}. Save all images on one scale."
            )
