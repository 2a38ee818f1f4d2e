"""Describes, names and stores runs. A run is one training of one network under one seed.

`spec.py` holds a run's settings and `identity.py` names its code. `run.py` joins the two into the
name of a folder, whose files `store.py` and `record.py` read. Nothing here imports torch.
"""
