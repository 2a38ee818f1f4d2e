"""The usual research code: PIL transforms in a DataLoader, and a loop over the classes."""

from collections.abc import Callable

import numpy as np
import torch
from harness import CORES, MEAN, ON_GPU, STD
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms


class Images(Dataset):
    def __init__(self, images: np.ndarray, labels: np.ndarray, transform: Callable) -> None:
        self.images, self.labels, self.transform = images, labels, transform

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int, int]:
        return self.transform(Image.fromarray(self.images[index])), self.labels[index], index


def loader(images: np.ndarray, labels: np.ndarray, batch_size: int, train: bool) -> DataLoader:
    augment = [transforms.RandomCrop(images.shape[1], 4), transforms.RandomHorizontalFlip()]
    steps = [transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
    if train:
        steps = augment + steps
    torch.backends.cudnn.benchmark = True
    return DataLoader(
        Images(np.array(images), labels, transforms.Compose(steps)),
        batch_size,
        shuffle=train,
        num_workers=min(CORES, 8),
        persistent_workers=True,
        multiprocessing_context="fork",  # as in a plain script; a spawned process would spawn them
        pin_memory=ON_GPU,
    )


def focal(logits: Tensor, labels: Tensor) -> Tensor:
    log_p = logits.log_softmax(1).gather(1, labels[:, None])
    return -((1 - log_p.exp()) * log_p).mean()


def macso(logits: Tensor, labels: Tensor, indices: Tensor, table: Tensor, alpha: float) -> Tensor:
    probs, classes = logits.softmax(1), logits.shape[1]
    targets = (1 - alpha) * torch.nn.functional.one_hot(labels, classes) + alpha * table[indices]
    table[indices] = probs.detach()
    total = logits.new_zeros(())
    for k in range(classes):
        p, t = probs[:, k] - probs[:, k].mean(), targets[:, k] - targets[:, k].mean()
        total = total + 1 - (p * t).sum() / (p.norm() * t.norm() + 1e-8)
    return total / classes
