"""Trains a network, and runs it on data.

Start at `run.py`, which takes one run from its start or its checkpoint to its stored files.
`loop.py` has the epochs and steps, and `objective.py` what a step minimises.

`run.py` and the modules that it imports decide the weights, so they are part of every run's name
(see `macso.runs.identity`). The exceptions are `history.py` and `record.py`. Put logs and
descriptions there, where an edit retrains nothing.
"""
