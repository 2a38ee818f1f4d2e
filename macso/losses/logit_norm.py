"""LogitNorm (Wei et al., 2022)."""

from typing import Unpack

import torch
from torch import Tensor

from macso.losses.base import TaskLoss, TaskOptions, constant
from macso.losses.inputs import Batch


class LogitNormLoss(TaskLoss):
    """Cross-entropy of ``z / (tau |z|)``.

    Training leaves the logits' scale free, so judge the network after temperature scaling.
    """

    def __init__(self, tau: float = 0.04, **options: Unpack[TaskOptions]) -> None:
        super().__init__(**options)
        self.tau = constant("tau", tau, low=1e-6)

    def per_row(self, batch: Batch) -> Tensor:
        self.refuse_masked_classes(batch)
        norm = torch.linalg.vector_norm(batch.logits, dim=1, keepdim=True)
        scaled = batch.logits / (self.tau * (norm + 1e-7))
        return self.expected(torch.neg, batch._replace(logits=scaled))
