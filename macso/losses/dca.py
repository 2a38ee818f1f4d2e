"""Difference between confidence and accuracy (Liang et al., 2020)."""

from torch import Tensor

from macso.losses.base import Loss, at_label


class DCALoss(Loss):
    """A penalty on the difference between a batch's confidence and its accuracy (DCA).

    The formula is::

        |mean confidence - accuracy|

    A sample's confidence is its largest probability. The labels must be class indices, not
    probabilities.

    Paper: Liang et al. (2020), "Improved Trainable Calibration Method for Neural Networks on
    Medical Imaging Classification".

    Args:
        ignore_index: the label of the rows that are left out (-100).

    Returns:
        Called as ``penalty(logits, labels)``, it returns a scalar tensor. Multiply that by a
        weight, and add it to a task loss.

    Example:
        >>> import torch
        >>> from macso.losses import DCALoss
        >>> logits = torch.tensor([[0.8, 0.2], [0.6, 0.4]]).log()
        >>> DCALoss()(logits, torch.tensor([0, 1]))  # |0.7 - 0.5|
        tensor(0.2000)
    """

    takes_probabilities = False

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        batch = self.batch(logits, labels)
        confidence, predicted = batch.logits.softmax(1).max(1)
        right = at_label(batch.targets(), predicted)
        return batch.mean(confidence - right).abs()
