"""A shallow network that learns in a few epochs, after airbench (Jordan, 2024)."""

import torch
from torch import Tensor, nn

PATCH, FLOOR = 2, 5e-4  # the whitening filters' size, and what is added to each eigenvalue
BIAS_SCALE, LOGIT_SCALE = 8, 1 / 9


class _Norm(nn.BatchNorm2d):
    """Batch norm with a fixed scale. Its bias is multiplied by 8, so it learns 64 times faster."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, momentum=0.4)
        self.weight.requires_grad_(False)

    def forward(self, x: Tensor) -> Tensor:
        momentum = self.momentum
        if momentum is None:  # SWA sets this, to average the statistics over all batches
            assert self.num_batches_tracked is not None
            momentum = 1 / self.num_batches_tracked.add_(1).item()
        statistics, bias = (self.running_mean, self.running_var), BIAS_SCALE * self.bias
        return nn.functional.batch_norm(x, *statistics, self.weight, bias, self.training, momentum)


def _conv(before: int, after: int) -> nn.Module:
    """Return a 3x3 convolution whose first ``before`` filters start as the identity."""
    conv = nn.Conv2d(before, after, 3, padding=1, bias=False)
    nn.init.dirac_(conv.weight.data[:before])
    return conv


class Whitened(nn.Module):
    """Fixed filters that whiten the images' patches, followed by three pairs of convolutions.

    Args:
        width: the number of channels of the first pair. Each later pair doubles it.
        stride: the stride of the whitening filters.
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
        """Set the whitening filters from some training images.

        The filters are the principal directions of the images' patches, scaled to unit variance.
        Each direction appears with both signs.
        """
        patches = nn.functional.unfold(images, PATCH, stride=PATCH).transpose(0, 1).flatten(1)
        covariance = patches.double() @ patches.double().T / patches.shape[1]
        values, vectors = torch.linalg.eigh(covariance)
        filters = vectors.T / (values[:, None] + FLOOR).sqrt()
        filters *= torch.where(filters[:, :1] < 0, -1, 1)  # `eigh` returns arbitrary signs
        self.whiten.weight.copy_(torch.cat([filters, -filters]).view(self.whiten.weight.shape))

    def forward(self, images: Tensor) -> Tensor:
        return self.head(LOGIT_SCALE * self.body(self.whiten(images)).amax((2, 3)))
