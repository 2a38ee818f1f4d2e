"""Tests whether differences between methods are real, and recommends a method.

`pairs` lists what is compared, `statistics` measures a difference, `decisions` gives it a verdict,
and `comparisons` does all three to fill comparisons.csv. `recommendation` then reads that file.
The results are data, which macso.report puts into words and figures.
"""
