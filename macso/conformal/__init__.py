"""Conformal prediction sets, which hold the true class with a probability that you choose.

They are made from probabilities of shape (rows, classes), as arrays, lists or tensors.
"""

from macso.conformal.sets import ConformalSets

__all__ = ["ConformalSets"]
