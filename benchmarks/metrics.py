"""ECE and SCE of 950,000 x 100 predictions, beside torchmetrics called once per class."""

from statistics import median

import torch
from harness import parser, seconds, show
from torchmetrics.functional.classification import (
    binary_calibration_error,
    multiclass_calibration_error,
)

from macso.metrics import ece, sce

CLASSES = 100

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--rows", type=int, default=950_000)
    given = options.parse_args()
    torch.manual_seed(0)
    probs = (6 * torch.randn(given.rows, CLASSES)).softmax(1)
    labels = torch.multinomial(probs.sqrt(), 1)[:, 0]
    values = {}

    def theirs() -> None:
        errors = [binary_calibration_error(probs[:, k], labels == k, 15) for k in range(CLASSES)]
        top = multiclass_calibration_error(probs, labels, CLASSES, 15)
        values["torchmetrics"] = top.item(), torch.stack(errors).mean().item()

    def ours(rows: int) -> None:
        values["macso"] = ece(probs[:rows], labels[:rows]), sce(probs[:rows], labels[:rows])

    turns = [
        (
            seconds(theirs),
            seconds(lambda: ours(given.rows // 10)),
            seconds(lambda: ours(given.rows)),
        )
        for _ in range(given.rounds)
    ]
    rival, tenth, whole = map(median, zip(*turns, strict=True))
    results = {
        "torchmetrics_seconds": rival,
        "macso_seconds": whole,
        "speedup": rival / whole,
        "time_for_ten_times_the_rows": whole / tenth,
        "largest_disagreement": max(abs(a - b) for a, b in zip(*values.values(), strict=True)),
    }
    show(results, given.json)
