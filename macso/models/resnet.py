"""ResNets for small images (He et al., 2016).

They start with a 3x3 convolution and no max-pooling, and their shortcuts are projections.
"""

from functools import partial

from torch import Tensor, nn


def _conv(before: int, after: int, size: int, stride: int = 1) -> list[nn.Module]:
    """Return a convolution from ``before`` to ``after`` channels, and its batch norm."""
    conv = nn.Conv2d(before, after, size, stride, padding=size // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return [conv, nn.BatchNorm2d(after)]


class Block(nn.Module):
    """A basic or bottleneck residual block. ``channels`` is the number of its output channels."""

    def __init__(self, before: int, width: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        relu = nn.ReLU(inplace=True)
        self.channels = 4 * width if bottleneck else width
        if bottleneck:
            layers = [*_conv(before, width, 1), relu, *_conv(width, width, 3, stride), relu]
            layers += _conv(width, self.channels, 1)
        else:
            layers = [*_conv(before, width, 3, stride), relu, *_conv(width, width, 3)]
        self.residual = nn.Sequential(*layers)
        same = stride == 1 and before == self.channels
        self.shortcut = nn.Sequential(*([] if same else _conv(before, self.channels, 1, stride)))

    def forward(self, x: Tensor) -> Tensor:
        return self.residual(x).add_(self.shortcut(x)).relu_()


def resnet(
    num_classes: int,
    in_channels: int,
    *,
    blocks: tuple[int, ...],
    bottleneck: bool = False,
    stem: int = 16,
    pooled: int = 1,
) -> nn.Module:
    """Return a ResNet. Each stage after the first doubles the width and halves the image's sides.

    Args:
        blocks: the number of residual blocks in each stage.
        bottleneck: whether to use bottleneck blocks in place of basic blocks.
        stem: the width of the first convolution and of the first stage.
        pooled: the height and width to which the last feature map is pooled.
    """
    layers = [*_conv(in_channels, stem, 3), nn.ReLU(inplace=True)]
    channels = stem
    for stage, count in enumerate(blocks):
        for index in range(count):
            stride = 2 if stage > 0 and index == 0 else 1
            block = Block(channels, stem * 2**stage, stride, bottleneck)
            layers.append(block)
            channels = block.channels
    head = nn.AdaptiveAvgPool2d(pooled), nn.Flatten(), nn.Linear(channels * pooled**2, num_classes)
    return nn.Sequential(*layers, *head)


resnet8 = partial(resnet, blocks=(1, 1, 1))
resnet20 = partial(resnet, blocks=(3, 3, 3))
resnet32 = partial(resnet, blocks=(5, 5, 5))
resnet56_basic = partial(resnet, blocks=(9, 9, 9))
resnet56 = partial(resnet, blocks=(6, 6, 6), bottleneck=True)  # as in the MACSO paper
resnet50_tiny = partial(resnet, blocks=(3, 4, 6, 3), bottleneck=True, stem=64, pooled=2)
