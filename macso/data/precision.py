"""Features are stored as float32, which a column of large, close values does not survive."""

import math

import numpy as np

from macso.data.prepared import Array
from macso.system.errors import UserError


def require_float32(column: Array, name: str) -> None:
    """Of training rows. It is their spread, and not their size, that standardising leaves."""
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
