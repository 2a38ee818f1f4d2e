"""Scoring a corrupted test set with ResNet-56: macso's own path beside a conventional loop."""

import tempfile
from functools import partial
from pathlib import Path

import conventional
import torch
from harness import CORES, DEVICE, MEAN, ON_GPU, STD, Work, parser, race, random_images, show

from macso.data.prepared import Prepared
from macso.models.resnet import resnet56
from macso.runs.spec import Part, Recipe, RunSpec
from macso.training.build import Network
from macso.training.device import set_up
from macso.training.shift import score_shifted

THREADS = min(CORES, 8)


def ours(data: Prepared) -> Work:
    """Every metric, and the noise floors."""
    device, recipe = set_up(DEVICE.type, THREADS), Recipe(mean=MEAN, std=STD)
    training = RunSpec(Part("macso.models.resnet:resnet56"), recipe, Part(""))
    return partial(score_shifted, Network(training, data, None).to(device), data, device, {}, 15)


def usual(data: Prepared) -> Work:
    """ECE and SCE alone, bin by bin."""
    torch.set_num_threads(THREADS)
    rows, model = data.rows("train"), resnet56(10, 3).to(DEVICE).eval()
    batches = conventional.loader(rows.inputs, rows.labels, 100, train=False)
    labels = torch.tensor(rows.labels)

    def error(confidence: torch.Tensor, right: torch.Tensor) -> float:
        bins = [(confidence > b / 15) & (confidence <= (b + 1) / 15) for b in range(15)]
        return sum((right[b].sum() - confidence[b].sum()).abs().item() for b in bins) / len(right)

    @torch.no_grad()
    def evaluate() -> tuple[float, float]:
        probs = torch.cat([model(images.to(DEVICE)).softmax(1).cpu() for images, _, _ in batches])
        sce = sum(error(probs[:, k], labels == k) for k in range(10)) / 10
        return error(probs.amax(1), probs.argmax(1) == labels), sce

    return evaluate


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--images", type=int, default=10_000 if ON_GPU else 1000)
    given = options.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        data = random_images(Path(folder), {"train": given.images}, 10, 32)
        rivals = {"conventional": [partial(usual, data)], "macso": [partial(ours, data)]}
        times = race(rivals, given.rounds)
    rates = {f"{name}_images_per_second": given.images / time for name, time in times.items()}
    show({**rates, "speedup": times["conventional"] / times["macso"]}, given.json)


if __name__ == "__main__":
    main()
