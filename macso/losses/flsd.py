"""Sample-dependent focal loss (Mukhoti et al., 2020)."""

import torch
from torch import Tensor

from macso.losses.base import TaskLoss, at_label, power
from macso.losses.inputs import Batch


class FLSDLoss(TaskLoss):
    """Sample-dependent focal loss (FLSD), whose exponent is larger for hard samples.

    The formula is::

        -(1 - p_y)^gamma log p_y,  with gamma = 5 if p_y < 0.2, and 3 otherwise

    p is the softmax of the logits, and y is the label. The labels must be class indices, not
    probabilities.

    Paper: Mukhoti et al. (2020), "Calibrating Deep Neural Networks using Focal Loss".

    Args:
        weight, reduction, ignore_index: keyword arguments, as in `torch.nn.CrossEntropyLoss`.

    Returns:
        Called as ``loss(logits, labels)``, it returns the mean over the batch as a scalar tensor,
        unless ``reduction`` asks for the sum or for each row's value.

    Example:
        >>> import torch
        >>> from macso.losses import FLSDLoss
        >>> logits = torch.tensor([[0.5, 0.5]]).log()
        >>> FLSDLoss()(logits, torch.tensor([0]))  # -0.5^3 log 0.5
        tensor(0.0866)
    """

    takes_probabilities = False

    def per_row(self, batch: Batch) -> Tensor:
        log_p = at_label(batch.logits.log_softmax(1), batch.labels)
        p = log_p.exp()
        return self.weighted(-power(1 - p, torch.where(p < 0.2, 5.0, 3.0)) * log_p, batch)
