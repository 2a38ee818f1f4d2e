"""LogitNorm (Wei et al., 2022)."""

from typing import Unpack

import torch
from torch import Tensor

from macso.losses.base import Positive, TaskLoss, TaskOptions, constant
from macso.losses.inputs import Batch


class LogitNormLoss(TaskLoss):
    """Cross-entropy of logits that are normalised to a fixed length (LogitNorm).

    The formula is::

        -log softmax(z / (tau |z|))_y

    z is the logits, |z| is their Euclidean norm, and y is the label. No logit may be -inf.

    Training leaves the scale of the logits free, so judge the network after temperature scaling.

    Paper: Wei et al. (2022), "Mitigating Neural Network Overconfidence with Logit Normalization".

    Args:
        tau: the temperature of the normalised logits, above 0.
        **options: ``weight``, ``reduction`` and ``ignore_index``, as in
            `torch.nn.CrossEntropyLoss`.

    Returns:
        Called as ``loss(logits, labels)``, it returns the mean over the batch as a scalar tensor,
        unless ``reduction`` asks for the sum or for each row's value.

    Example:
        >>> import torch
        >>> from macso.losses import LogitNormLoss
        >>> logits = torch.tensor([[5.0, 0.0]])
        >>> LogitNormLoss(tau=1)(logits, torch.tensor([0]))  # -log softmax([1, 0])_0
        tensor(0.3133)
    """

    def __init__(self, tau: Positive = 0.04, **options: Unpack[TaskOptions]) -> None:
        super().__init__(**options)
        self.tau = constant("tau", tau, low=1e-6)

    def per_row(self, batch: Batch) -> Tensor:
        self.refuse_masked_classes(batch)
        norm = torch.linalg.vector_norm(batch.logits, dim=1, keepdim=True)
        scaled = batch.logits / (self.tau * (norm + 1e-7))
        return self.expected(torch.neg, batch._replace(logits=scaled))
