"""Made-up data for the two examples beside it."""

import torch

CLASSES, FEATURES, EPOCHS, SEEDS = 5, 20, 5, range(3)
torch.manual_seed(0)
_labels = torch.randint(CLASSES, (3000,))
_inputs = torch.randn(3000, FEATURES) + 2 * torch.eye(CLASSES, FEATURES)[_labels]
_rows = {"train": slice(1500), "val": slice(1500, 2000), "test": slice(2000, 3000)}
SPLITS = {name: (_inputs[rows], _labels[rows]) for name, rows in _rows.items()}
