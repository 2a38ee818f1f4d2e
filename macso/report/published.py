"""Our numbers beside the paper's, wherever the data, recipe and grid are the paper's."""

import csv
from dataclasses import asdict
from pathlib import Path
from statistics import fmean

from macso.config.merge import Config
from macso.config.schema import View
from macso.evaluation.metrics import CLASSWISE, Unit
from macso.files import digest
from macso.report.formats import Number, Sheet
from macso.report.outcomes import Outcome, shown
from macso.report.results import Results
from macso.report.units import AFTER, UNITS
from macso.study.runs import Cell

# Digests, so that an edit to config.yaml cannot pass for the paper's recipe.
RECIPES = {
    "3b2bb7d1f050": "cifar10",
    "a7f975e08b1a": "cifar100",
    "0c8e5265813e": "tiny-imagenet",
    "8e0fb8e0515e": "svhn",
    "409f5671661a": "mendeley",
    "63d120a75e02": "20newsgroups",
}
SHOWN = UNITS | {
    "classwise_ece": CLASSWISE,
    "epoch_seconds": Unit("Epoch", "s"),
    "memory_bytes": Unit("Memory", "MB", 1e-6, 0),
}


def recipe_of(cell: Cell) -> str:
    source = cell.candidates[0].source
    trainings = [candidate.training for candidate in cell.candidates]
    recipes = {digest(asdict(t.model), asdict(t.recipe), t.pretrained) for t in trainings}
    return digest(source.origins[0].format, source.image_size, source.channels, sorted(recipes))


def numbers() -> list[dict[str, str]]:
    """Each row names the appendix's table that it comes from. Values are fractions."""
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def _ours(outcome: Outcome, row: dict[str, str]) -> list[float]:
    if row["class"]:
        return [errors[int(row["class"])] for errors in outcome.by_class(row["calibrator"])]
    if row["metric"] in UNITS:
        return list(outcome.by_seed(row["metric"], "test", row["calibrator"]).values())
    return [seed.record["cost"][row["metric"]] for seed in outcome.seeds.values()]


def published(results: Results, view: View) -> Sheet:
    config, theirs, rows = results.plan.config, numbers(), []
    catalogue = Config(config.layers[:1]).methods
    regridded = any(part.grids for part in results.plan.parts.values())
    for outcome in (o for group in shown(results.outcomes, view).values() for o in group):
        cell = outcome.cell
        if regridded or not (outcome.seeds and outcome.first.record["data"]["official"]):
            continue
        if any(
            config.methods[m] != catalogue.get(m)
            for m in (cell.method, *config.members(cell.method))
        ):
            continue
        name = RECIPES.get(recipe_of(cell)), cell.title
        for row in theirs:
            if (row["dataset"], row["method"]) == name and (ours := _ours(outcome, row)):
                unit, mean, sd = SHOWN[row["metric"]], float(row["mean"]), float(row["sd"] or 0)
                rows.append(
                    [
                        cell.dataset,
                        cell.title + AFTER[row["calibrator"]],
                        unit.heading + (row["class"] and f", class {row['class']}"),
                        outcome.seeds_text(len(ours)),
                        Number.of(ours, unit),
                        Number(mean * unit.scale, sd * unit.scale or None, unit.digits),
                        Number((fmean(ours) - mean) / sd, digits=1) if sd else "",
                        row["table"],
                    ]
                )
    header = [
        "Data set",
        "Method",
        "Metric",
        "Seeds",
        "Ours",
        "Published",
        "Difference (sd)",
        "Table",
    ]
    caption = (
        "Ours beside the published figures of the paper's appendix. The difference is ours minus "
        "theirs, in their standard deviations. Their times and memory are of other hardware."
    )
    return Sheet(caption, header, rows)
