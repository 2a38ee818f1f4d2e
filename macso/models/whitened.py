"""A shallow network that learns in a few epochs, after airbench (Jordan, 2024)."""

import torch
from torch import Tensor, nn

PATCH, FLOOR = 2, 5e-4  # the filters' size, and what is added to each eigenvalue
BIAS_SCALE, LOGIT_SCALE = 8, 1 / 9


class _Norm(nn.BatchNorm2d):
    """Batch norm without a scale. Its bias counts eightfold, and so learns 64 times as fast."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, momentum=0.4)
        self.weight.requires_grad_(False)

    def forward(self, x: Tensor) -> Tensor:
        momentum = self.momentum
        if momentum is None:  # as SWA sets it, for the mean over all batches
            assert self.num_batches_tracked is not None
            momentum = 1 / self.num_batches_tracked.add_(1).item()
        statistics, bias = (self.running_mean, self.running_var), BIAS_SCALE * self.bias
        return nn.functional.batch_norm(x, *statistics, self.weight, bias, self.training, momentum)


def _conv(before: int, after: int) -> nn.Module:
    """As far as the widths allow, it starts as the identity."""
    conv = nn.Conv2d(before, after, 3, padding=1, bias=False)
    nn.init.dirac_(conv.weight.data[:before])
    return conv


class Whitened(nn.Module):
    """Fixed filters that whiten the images' patches, then three pairs of convolutions.

    The pairs are ``width``, twice and four times that wide. ``stride`` is the filters'.
    """

    def __init__(
        self, num_classes: int, in_channels: int, width: int = 32, stride: int = 2
    ) -> None:
        super().__init__()
        channels = 2 * in_channels * PATCH**2
        self.whiten = nn.Conv2d(in_channels, channels, PATCH, stride, bias=False)
        self.whiten.requires_grad_(False)
        layers: list[nn.Module] = [nn.GELU()]
        for after in (width, 2 * width, 4 * width):
            layers += [_conv(channels, after), nn.MaxPool2d(2, ceil_mode=True)]
            layers += [_Norm(after), nn.GELU(), _conv(after, after), _Norm(after), nn.GELU()]
            channels = after
        self.body, self.head = nn.Sequential(*layers), nn.Linear(channels, num_classes, bias=False)

    @torch.no_grad()
    def start_from(self, images: Tensor) -> None:
        """The filters become ± the patches' principal directions, scaled to unit variance."""
        patches = nn.functional.unfold(images, PATCH, stride=PATCH).transpose(0, 1).flatten(1)
        values, vectors = torch.linalg.eigh(
            patches.double() @ patches.double().T / patches.shape[1]
        )
        filters = vectors.T / (values[:, None] + FLOOR).sqrt()
        filters *= torch.where(filters[:, :1] < 0, -1, 1)  # which `eigh` leaves to chance
        self.whiten.weight.copy_(torch.cat([filters, -filters]).view(self.whiten.weight.shape))

    def forward(self, images: Tensor) -> Tensor:
        return self.head(LOGIT_SCALE * self.body(self.whiten(images)).amax((2, 3)))
