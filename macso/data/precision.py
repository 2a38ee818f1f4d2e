"""Checks that a feature survives being stored as float32. Large values that lie close may not."""

import math

import numpy as np

from macso.data.prepared import Array
from macso.system.errors import UserError


def require_float32(column: Array, name: str) -> None:
    """Refuse a training column if rounding to float32 errs by over 1% of its standard deviation.

    The error is compared with the spread and not with the values, since standardising leaves only
    the spread.
    """
    low, high = float(np.fmin.reduce(column)), float(np.fmax.reduce(column))
    # No standard deviation is below this share of the range, so most columns need no more work.
    if (high - low) / math.sqrt(2 * len(column)) > 100 * 2**-24 * max(-low, high):
        return
    values = column[~np.isnan(column)].astype(np.float64)
    if len(values) and values.std() > 1e-12 * np.abs(values).max():
        error = np.abs(values.astype(np.float32) - values).max()
        if error > values.std() / 100:
            raise UserError(
                f"{name} is too large for float32 beside its spread; subtract its mean from it"
            )
