from torch import nn


def build(num_classes, tied):
    layer = nn.Linear(4, 4)
    second = layer if tied else nn.Linear(4, 4)
    return nn.Sequential(nn.Flatten(), nn.Linear(36, 4), layer, second, nn.Linear(4, num_classes))
