"""Training and inference.

`loop` and what it imports decide the weights, so editing them retrains every run. Keep logging,
files and device set-up out of them.
"""
