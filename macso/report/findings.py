"""The results in plain sentences, and what a reader should know before trusting them."""

from collections.abc import Iterable, Iterator
from statistics import fmean

from macso.report.comparisons import PAIRINGS, Comparison
from macso.report.outcomes import Outcome
from macso.report.results import Results
from macso.report.statistics import MIN_SEEDS
from macso.report.units import AFTER, UNITS
from macso.study.status import counted


def listed(names: Iterable[str], word: str = "and") -> str:
    *most, last = names
    return f"{', '.join(most)} {word} {last}" if most else last


def _mean(outcome: Outcome, metric: str, calibrator: str = "none") -> str:
    values = outcome.by_seed(metric, calibrator=calibrator).values()
    return UNITS[metric.removesuffix("_floor")].text(fmean(values))


def _sentence(found: list[Comparison], of_rivals: bool) -> str:
    """Such as "ECE is better for a and b; unresolved for the other 3"."""
    clauses, word = [], "than" if of_rivals else "for"
    for verdict in ("better", "worse"):
        sides = [c.baseline if of_rivals else c.method for c in found if c.verdict == verdict]
        if names := [side.cell.title for side in sides]:
            every = len(names) == len(found) > 2
            clauses.append(f"{verdict} {word} {f'all {len(names)}' if every else listed(names)}")
    if rest := sum(c.verdict == "unresolved" for c in found):
        clauses.append("unresolved for the other" + f" {rest}" * (rest > 1))
    return f"{UNITS[found[0].metric].name} is {'; '.join(clauses)}."


def _sentences(comparisons: list[Comparison], *metrics: str, of_rivals: bool = False) -> str:
    said, unresolved = [], []
    for metric in metrics:
        found = [c for c in comparisons if c.metric == metric]
        if all(c.verdict == "unresolved" for c in found):
            unresolved.append(UNITS[metric].name.replace("Accuracy", "accuracy"))
        else:
            said.append(_sentence(found, of_rivals))
    if unresolved:
        said.append(f"No difference in {listed(unresolved, 'or')} is resolved.")
    return " ".join(said)


def findings(results: Results, dataset: str) -> Iterator[tuple[str, str]]:
    """Pairs of a lead and what follows it."""
    plan = results.plan
    outcomes = [o for o in results.outcomes if o.cell.dataset == dataset and o.seeds]
    if not outcomes:
        yield "No results.", "No run has finished without diverging."
        return
    best = min(outcomes, key=lambda outcome: fmean(outcome.by_seed("ece").values()))
    yield (
        f"The lowest mean ECE is {best.cell.title}'s, {_mean(best, 'ece')},",
        f"at {_mean(best, 'accuracy')} accuracy. Sampling alone would give it an ECE of "
        f"{_mean(best, 'ece_floor')}. Its SCE is {_mean(best, 'sce')}, on a floor of "
        f"{_mean(best, 'sce_floor')}.",
    )
    for base in (o for o in outcomes if o.cell.method == plan.baseline and not o.cell.variant):
        scaled = base.by_seed("ece", calibrator="temperature")
        yield (
            f"The baseline, {base.cell.title}, has an ECE of {_mean(base, 'ece')}",
            f"at {_mean(base, 'accuracy')} accuracy"
            + (
                f", and {_mean(base, 'ece', 'temperature')} after temperature scaling."
                if scaled
                else "."
            ),
        )
    mine = [c for c in results.comparisons if c.method.cell.dataset == dataset]
    if mine and all(c.test.seeds < MIN_SEEDS for c in mine):
        yield "Nothing can be resolved", f"with fewer than {MIN_SEEDS} seeds."
        return
    against = [c for c in mine if c.baseline.cell.method == plan.baseline]
    fair = plan.baseline + AFTER["temperature"]
    for lead, split, pairing, metrics in (
        (f"Against {plan.baseline}.", "test", PAIRINGS[0], ("ece", "sce", "accuracy", "brier")),
        (f"Against {fair}, the fair baseline.", "test", PAIRINGS[1], ("ece", "sce", "brier")),
        ("With both sides temperature-scaled.", "test", PAIRINGS[2], ("ece", "sce", "brier")),
        (f"Under shift, against {fair}.", "shift", PAIRINGS[1], ("ece", "accuracy")),
    ):
        if found := [c for c in against if (c.split, c.calibrators) == (split, pairing)]:
            yield lead, _sentences(found, *metrics)
    if found := [c for c in mine if c.split == "test" and c.baseline.cell.method != plan.baseline]:
        text = _sentences(found, "ece", "sce", "accuracy", "brier", of_rivals=True)
        yield f"{plan.focus} against its rivals.", text


def caveats(results: Results, dataset: str) -> Iterator[str]:
    outcomes = [outcome for outcome in results.outcomes if outcome.cell.dataset == dataset]
    counts = {
        "Runs that are missing": [o.missing for o in outcomes],
        "Runs that diverged, and are left out of the means": [o.diverged for o in outcomes],
        "Runs not yet scored on the shifted sets": [
            sum(not seed.shifted for seed in o.seeds.values()) * bool(o.cell.shifts)
            for o in outcomes
        ],
        "Runs of other code that are reused, because `reuse` is set": [
            len({run.folder for run in o.cell.search_runs + o.selection.runs if run.reused})
            for o in outcomes
        ],
    }
    for what, numbers in counts.items():
        if names := [f"{n} of {o.cell.title}" for o, n in zip(outcomes, numbers, strict=True) if n]:
            yield f"{what}: {listed(names)}."
    flags: dict[str, list] = {
        "The search is unfinished, so the selected settings may change, for": [
            not o.selection.complete and len(o.cell.candidates) > 1 for o in outcomes
        ],
        "Some settings diverged, and could not be selected, for": [
            o.selection.diverged > o.diverged for o in outcomes
        ],
        "A selected setting lies at the edge of its grid, so a wider grid may do better, for": [
            o.selection.winner and o.selection.winner.edges for o in outcomes
        ],
    }
    for what, marks in flags.items():
        if names := [o.cell.title for o, mark in zip(outcomes, marks, strict=True) if mark]:
            yield f"{what} {listed(names)}."
    seeds = [seed for outcome in outcomes for seed in outcome.seeds.values()]
    for text in dict.fromkeys(text for seed in seeds for text in seed.evaluation["warnings"]):
        yield f"In {counted(sum(text in s.evaluation['warnings'] for s in seeds), 'run')}, {text}."
    if any(name.startswith("generated_") for o in outcomes for name in o.corruptions):
        yield "Corruptions named generated are made here. They are not the published ones."
    for seed in seeds[:1]:
        yield from _about_data(outcomes[0], seed.record["data"])


def _about_data(outcome: Outcome, data: dict) -> Iterator[str]:
    origins = outcome.cell.candidates[0].source.origins
    if not data["official"] and origins[0].format not in ("images", "arrays", "fashion-mini"):
        yield "The source is not the whole official data set."
    if any(origin.path and not origin.path.exists() for origin in origins):
        yield "The source is gone. These results are of its content when it was last seen."
    for split, name in (("val", "validation"), ("test", "test")):
        if count := data["also_in_train"][split]:
            total = sum(data["counts"][split])
            yield f"For one seed, {count:,} of {total:,} {name} inputs are also training inputs."
    yield from data["notes"]
