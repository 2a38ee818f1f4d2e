"""The self-check of `compile: auto` for FL+MACSO, on a run as long as the paper's."""

import tempfile
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from harness import DEVICE, NETWORKS, ON_GPU, STEPS_AN_EPOCH, parser, random_images, show, spec_of

from macso.training.choice import check_in_subprocess, choose

PAPER_STEPS = 56_000

if __name__ == "__main__":
    options = parser(__doc__, rounds=None)
    options.add_argument("--network", choices=NETWORKS, default="resnet56")
    given = options.parse_args()
    classes, size, batch_size = NETWORKS[given.network]
    spec = spec_of(given.network)
    spec = replace(spec, recipe=replace(spec.recipe, epochs=PAPER_STEPS // STEPS_AN_EPOCH))
    with tempfile.TemporaryDirectory() as folder:
        blocks = {"train": STEPS_AN_EPOCH * batch_size, "val": batch_size, "test": 2}
        data = random_images(Path(folder), blocks, classes, size)
        check = partial(check_in_subprocess, data, None, DEVICE.type)
        execution = choose(spec, data, "auto" if ON_GPU else False, check)
    show(asdict(execution), given.json)
