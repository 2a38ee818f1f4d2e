"""The results in plain sentences, and what a reader should know before trusting them."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from macso.evaluation.calibrators import RAW, with_calibrator
from macso.evaluation.metrics import METRICS
from macso.report.pairs import PAIRINGS
from macso.report.results import Outcome, Results
from macso.report.statistics import MIN_SEEDS
from macso.words import counted, listed


def _mean(outcome: Outcome, metric: str, calibrator: str = RAW) -> str:
    unit = METRICS[metric.removesuffix("_floor")].unit
    return unit.text(outcome.by_seed(metric, calibrator=calibrator).mean())


def _sentence(rows: pd.DataFrame, name: str, of_rivals: bool) -> str:
    """Such as "ECE is better for a and b; unresolved for the other 3"."""
    side, word = ("theirs", "than") if of_rivals else ("ours", "for")
    clauses = []
    for verdict in ("better", "worse"):
        titles = [entry.title for entry in rows[side][rows.verdict == verdict]]
        if len(titles) == len(rows) > 2:
            clauses.append(f"{verdict} {word} all {len(titles)}")
        elif titles:
            clauses.append(f"{verdict} {word} {listed(titles)}")
    if rest := (rows.verdict == "unresolved").sum():
        clauses.append(
            f"unresolved for the other {rest}" if rest > 1 else "unresolved for the other"
        )
    return f"{name} is {'; '.join(clauses)}."


def _sentences(comparisons: pd.DataFrame, *metrics: str, of_rivals: bool = False) -> str:
    said, unresolved = [], []
    for metric in metrics:
        rows, name = comparisons[comparisons.metric == metric], METRICS[metric].unit.name
        if (rows.verdict == "unresolved").all():
            unresolved.append(name.replace("Accuracy", "accuracy"))
        else:
            said.append(_sentence(rows, name, of_rivals))
    if unresolved:
        said.append(f"No difference in {listed(unresolved, 'or')} is resolved.")
    return " ".join(said)


def findings(results: Results, dataset: str) -> Iterator[tuple[str, str]]:
    """Pairs of a lead and what follows it."""
    baseline = results.outline.baseline
    outcomes = [outcome for outcome in results.of(dataset) if outcome.runs]
    if not outcomes:
        yield "No results.", "No run has finished without diverging."
        return
    if useless := [outcome for outcome in outcomes if outcome.learnt_nothing]:
        runs = (f"{o.learnt_nothing} of {len(o.runs)} of {o.title}" for o in useless)
        yield (
            "Some runs learnt nothing:",
            f"{listed(runs)}. They are no better than predicting the classes' shares.",
        )
    useful = [outcome for outcome in outcomes if not outcome.learnt_nothing]
    if not useful:
        return
    best = min(useful, key=lambda outcome: outcome.by_seed("ece").mean())
    yield (
        f"The lowest mean ECE is {best.title}'s, {_mean(best, 'ece')},",
        f"at {_mean(best, 'accuracy')} accuracy. Sampling alone would give it an ECE of "
        f"{_mean(best, 'ece_floor')}. Its SCE is {_mean(best, 'sce')}, on a floor of "
        f"{_mean(best, 'sce_floor')}.",
    )
    base = results.outcomes.get((dataset, baseline, ""))
    if base and base.runs:
        rest = f"at {_mean(base, 'accuracy')} accuracy"
        if "temperature" in results.outline.calibrators:
            rest += f", and {_mean(base, 'ece', 'temperature')} after temperature scaling"
        yield f"The baseline, {base.title}, has an ECE of {_mean(base, 'ece')}", f"{rest}."
    rows = results.compared(outcomes)
    if len(rows) and rows.seeds.max() < MIN_SEEDS:
        yield "Nothing can be resolved", f"with fewer than {MIN_SEEDS} seeds."
        return
    fair = with_calibrator(baseline, "temperature")
    for lead, split, (ours, theirs), metrics in (
        (f"Against {baseline}.", "test", PAIRINGS[0], ("ece", "sce", "accuracy", "brier")),
        (f"Against {fair}, the fair baseline.", "test", PAIRINGS[1], ("ece", "sce", "brier")),
        ("With both sides temperature-scaled.", "test", PAIRINGS[2], ("ece", "sce", "brier")),
        (f"Under shift, against {fair}.", "shift", PAIRINGS[1], ("ece", "accuracy")),
    ):
        paired = (rows.calibrator == ours) & (rows.baseline_calibrator == theirs)
        found = rows[rows.against_baseline & (rows.split == split) & paired]
        if len(found):
            yield lead, _sentences(found, *metrics)
    found = rows[~rows.against_baseline & (rows.split == "test")]
    if len(found):
        text = _sentences(found, "ece", "sce", "accuracy", "brier", of_rivals=True)
        yield f"{results.outline.focus} against its rivals.", text


def _run_counts(outcome: Outcome) -> dict[str, int]:
    entry, summary, finished = outcome.entry, outcome.summary, len(outcome.runs)
    unscored = finished - len(outcome.by_seed("nll", "shift")) if entry.shifted else 0
    return {
        "Runs that are missing": entry.seeds - finished - summary.diverged,
        "Runs that diverged, and are left out of the means": summary.diverged,
        "Runs not yet scored on the shifted sets": unscored,
        "Runs of other code that are reused, because `reuse` is set": summary.reused,
    }


def _search_flags(outcome: Outcome) -> dict[str, bool]:
    summary = outcome.summary
    return {
        "The search is unfinished, so the selected settings may change, for": (
            not summary.search_complete and outcome.entry.candidates > 1
        ),
        "Some settings diverged, and could not be selected, for": (
            summary.search_diverged > summary.diverged
        ),
        "A selected setting lies at the edge of its grid, so a wider grid may do better, for": (
            bool(summary.edges)
        ),
    }


def caveats(results: Results, dataset: str) -> Iterator[str]:
    outcomes = results.of(dataset)
    titles = [outcome.title for outcome in outcomes]
    for what, counts in pd.DataFrame(map(_run_counts, outcomes), titles).items():
        if counts.any():
            yield f"{what}: {listed(f'{n} of {title}' for title, n in counts.items() if n)}."
    for what, flags in pd.DataFrame(map(_search_flags, outcomes), titles).items():
        if flags.any():
            yield f"{what} {listed(flags.index[flags])}."
    runs = [run for outcome in outcomes for run in outcome.runs]
    for text, count in Counter(text for run in runs for text in run.warnings).items():
        yield f"In {counted(count, 'run')}, {text}."
    if any(name.startswith("generated_") for o in outcomes for name in o.corruptions):
        yield "Corruptions named generated are made here. They are not the published ones."
    if runs:
        yield from _about_data(next(outcome for outcome in outcomes if outcome.runs))
    yield from dict.fromkeys(note for o in outcomes for note in o.summary.shift_notes)


def _about_data(outcome: Outcome) -> Iterator[str]:
    data = outcome.data
    if outcome.entry.has_official and not data["official"]:
        yield "The source is not the whole official data set."
    if outcome.entry.source_gone:
        yield "The source is gone. These results are of its content when it was last seen."
    for split, name in (("val", "validation"), ("test", "test")):
        if count := data["also_in_train"][split]:
            total = sum(data["counts"][split])
            yield f"For one seed, {count:,} of {total:,} {name} inputs are also training inputs."
    yield from data["notes"]
