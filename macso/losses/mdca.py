"""Multi-class difference in confidence and accuracy (Hebbalaguppe et al., 2022)."""

from torch import Tensor

from macso.losses.base import Loss


class MDCALoss(Loss):
    """A penalty on the gap between each class's mean probability and its frequency (MDCA).

    The formula is::

        mean_j |mean_i p_ij - mean_i y_ij|

    p is the softmax of the logits, and y is the one-hot labels. i runs over the samples of the
    batch, and j runs over the classes.

    Paper: Hebbalaguppe et al. (2022), "A Stitch in Time Saves Nine: A Train-Time Regularizing Loss
    for Improved Neural Network Calibration".

    Args:
        ignore_index: the label of the rows that are left out (-100).

    Returns:
        Called as ``penalty(logits, labels)``, it returns a scalar tensor. Multiply that by a
        weight, and add it to a task loss.

    Example:
        >>> import torch
        >>> from macso.losses import MDCALoss
        >>> logits = torch.tensor([[0.8, 0.2], [0.6, 0.4]]).log()
        >>> MDCALoss()(logits, torch.tensor([0, 1]))  # (|0.7 - 0.5| + |0.3 - 0.5|) / 2
        tensor(0.2000)
    """

    def per_class(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        """Return each class's term of the penalty."""
        batch = self.batch(logits, labels)
        return batch.mean(batch.logits.softmax(1) - batch.targets()).abs()

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        return self.per_class(logits, labels).mean()
