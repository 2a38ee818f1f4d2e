"""Turns a config into experiments, selects their hyperparameters, and tracks their progress.

Start with `plan.Plan`, which lists a study's experiments, and `progress.Progress`, which compares
them with the stored runs. Nothing here trains a network or imports torch.
"""
