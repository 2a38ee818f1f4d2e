"""FL+MACSO training: macso's own path beside a conventional loop, on a GPU if there is one."""

import tempfile
from functools import partial
from pathlib import Path

import conventional
import torch
from harness import (
    CORES,
    DEVICE,
    NETWORKS,
    STEPS_AN_EPOCH,
    Work,
    parser,
    race,
    random_images,
    show,
    spec_of,
)

from macso.data.prepared import Prepared
from macso.models import resnet
from macso.runs.spec import RunSpec
from macso.training.device import Execution, build_trainer, set_up


def ours(data: Prepared, spec: RunSpec, threads: int, execution: Execution) -> Work:
    trainer = build_trainer(spec, data, set_up(DEVICE.type, threads), None, execution)
    return lambda: [trainer.step(*batch) for batch in trainer.start_epoch()]


def usual(data: Prepared, network: str, threads: int) -> Work:
    torch.set_num_threads(threads)
    rows, (classes, _, batch_size) = data.rows("train"), NETWORKS[network]
    batches = conventional.loader(rows.inputs, rows.labels, batch_size, train=True)
    model = getattr(resnet, network)(classes, 3).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9, weight_decay=5e-4)
    table = torch.zeros(len(rows.labels), classes, device=DEVICE)

    def epoch() -> float:
        total = 0.0
        for batch in batches:
            images, labels, indices = (tensor.to(DEVICE, non_blocking=True) for tensor in batch)
            logits = model(images)
            loss = conventional.focal(logits, labels)
            loss = loss + conventional.macso(logits, labels, indices, table, 0.005)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        return total

    return epoch


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--network", choices=NETWORKS, default="resnet56")
    options.add_argument("--steps", type=int, default=STEPS_AN_EPOCH, help="in each turn")
    options.add_argument("--threads", type=int, default=min(CORES, 8))
    options.add_argument("--compile", action="store_true", help="as `compile: true`")
    options.add_argument("--channels-first", action="store_true")
    options.add_argument("--precision", choices=["float32", "bfloat16"], default="float32")
    options.add_argument("--share", type=int, default=1, help="macso runs that share the device")
    given = options.parse_args()
    classes, size, batch_size = NETWORKS[given.network]
    with tempfile.TemporaryDirectory() as folder:
        blocks = {"train": given.steps * batch_size, "val": 2, "test": 2}
        data = random_images(Path(folder), blocks, classes, size)
        threads = max(1, given.threads // given.share)
        execution = Execution(given.compile, channels_last=not given.channels_first)
        own = partial(ours, data, spec_of(given.network, given.precision), threads, execution)
        rival = partial(usual, data, given.network, given.threads)
        times = race({"conventional": [rival], "macso": [own] * given.share}, given.rounds)
    per_step = {f"{name}_step_seconds": time / given.steps for name, time in times.items()}
    speedup = times["conventional"] / times["macso"]
    show({"network": given.network, **per_step, "speedup": speedup}, given.json)


if __name__ == "__main__":
    main()
