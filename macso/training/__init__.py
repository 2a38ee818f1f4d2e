"""Training and inference.

`run` and what it imports decide the weights, and are part of every run's name. Logs and
descriptions belong in `history` and `record`, which are not.
"""
