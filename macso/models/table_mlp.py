"""The default network of tables."""

from torch import Tensor, nn

FEWEST_ROWS = 16  # The mean and variance of a smaller batch are too noisy.


class _BatchNorm(nn.BatchNorm1d):
    """Batch norm that treats a tiny batch, such as an epoch's last, as it treats test rows."""

    def forward(self, x: Tensor) -> Tensor:
        if self.training and len(x) < FEWEST_ROWS:
            statistics = self.running_mean, self.running_var
            return nn.functional.batch_norm(x, *statistics, self.weight, self.bias)
        return super().forward(x)


def table_mlp(
    num_classes: int,
    in_channels: int,
    image_size: tuple[int, int],
    width: int = 128,
    depth: int = 2,
    *,
    dropout: float = 0,
) -> nn.Module:
    """Return a network with ``depth`` hidden layers of ``width`` units, batch norm and ReLU."""
    layers: list[nn.Module] = [nn.Flatten()]
    features = in_channels * image_size[0] * image_size[1]
    for _ in range(depth):
        layers += [nn.Linear(features, width, bias=False), _BatchNorm(width)]
        layers += [nn.ReLU(inplace=True), nn.Dropout(dropout)]
        features = width
    return nn.Sequential(*layers, nn.Linear(features, num_classes))
