"""Task losses on gradually softened targets: NLL-soft, FL-soft and PS-KD (Kim et al., 2021)."""

from typing import Literal, Unpack

from torch import Tensor

from macso.losses.base import NonNegative, Share, TaskLoss, TaskOptions, constant, power
from macso.losses.targets import GradualTargets


class SoftTargetLoss(TaskLoss):
    """Cross-entropy or focal loss against labels that are softened by earlier predictions.

    The formula is::

        -sum_k t_k (1 - p_k)^gamma log p_k,  with t = (1 - a) y + a p'

    p is the softmax of the logits, y is the one-hot label, and p' is the sample's prediction in the
    previous epoch. In a sample's first epoch, t is y. Call `set_epoch` before each epoch.

    Paper: Kim et al. (2021), "Self-Knowledge Distillation with Progressive Refinement of Targets".

    Args:
        num_samples: the number of samples in the training set.
        num_classes: the number of classes.
        epochs: the number of epochs that training will take.
        gamma: the focusing exponent, at least 0. With 0, the loss is the paper's PS-KD.
        alpha_max: the share of the previous prediction in the last epoch's targets, from 0 to 1.
            The share rises linearly with the epoch.
        previous: where the previous predictions come from. With ``"table"``, the loss stores them,
            and each call needs ``indices``. With ``"model"``, pass the softmax of the previous
            epoch's network to each call as ``previous=``.
        **options: ``weight``, ``reduction`` and ``ignore_index``, as in
            `torch.nn.CrossEntropyLoss`.

    Returns:
        Called as ``loss(logits, labels, indices)``, it returns the mean over the batch as a scalar
        tensor, unless ``reduction`` asks for the sum or for each row's value. ``indices`` are the
        indices of the batch's samples in the training set.

    Example:
        >>> import torch
        >>> from macso.losses import SoftTargetLoss
        >>> logits = torch.tensor([[0.8, 0.2]]).log()
        >>> labels, indices = torch.tensor([0]), torch.tensor([0])
        >>> loss = SoftTargetLoss(num_samples=1, num_classes=2, epochs=2, alpha_max=0.5)
        >>> for epoch in range(2):  # t is [1, 0], and then [0.9, 0.1]
        ...     loss.set_epoch(epoch)
        ...     print(loss(logits, labels, indices))
        tensor(0.2231)
        tensor(0.3618)
    """

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        epochs: int,
        gamma: NonNegative = 0.0,
        alpha_max: Share = 0.8,
        previous: Literal["table", "model"] = "table",
        **options: Unpack[TaskOptions],
    ) -> None:
        super().__init__(**options)
        self.gamma = constant("gamma", gamma)
        self.gradual = GradualTargets(num_samples, num_classes, epochs, alpha_max, previous)
        self.needs_previous = previous == "model"

    def set_epoch(self, epoch: int) -> None:
        """Start an epoch, counted from 0. In a process group, every process must call this."""
        self.gradual.set_epoch(epoch)

    def forward(
        self,
        logits: Tensor,
        labels: Tensor,
        indices: Tensor | None = None,
        previous: Tensor | None = None,
    ) -> Tensor:
        batch = self.batch(logits, labels)
        targets = self.gradual(batch, batch.logits.detach().softmax(1), indices, previous)

        def focal(log_p: Tensor) -> Tensor:
            return -power(1 - log_p.exp(), self.gamma) * log_p

        return self.reduced(self.expected(focal, batch, targets), batch)
