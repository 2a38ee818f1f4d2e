import torch

from macso.losses import FocalLoss


class Doubled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.focal = FocalLoss()

    def forward(self, logits, labels):
        return 2 * self.focal(logits, labels)
