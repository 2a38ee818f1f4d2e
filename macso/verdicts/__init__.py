"""Tests of the differences between methods, and the recommendation. All is data, not prose."""
