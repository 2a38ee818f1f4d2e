"""The rule `prepare`, which decodes a data set's files into arrays."""

from macso.data.obtain import prepare  # noqa: F401
