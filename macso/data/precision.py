"""Features are stored as float32, which a column of large, close values does not survive."""

import numpy as np

from macso.data.prepared import Array
from macso.errors import UserError


def require_float32(column: Array, name: str) -> None:
    """Of training rows. It is their spread, and not their size, that standardising leaves."""
    values = column[~np.isnan(column)].astype(np.float64)
    if len(values) and values.std() > 1e-12 * np.abs(values).max():
        error = np.abs(values.astype(np.float32) - values).max()
        if error > values.std() / 100:
            raise UserError(
                f"{name} is too large for float32 beside its spread; subtract its mean from it"
            )
