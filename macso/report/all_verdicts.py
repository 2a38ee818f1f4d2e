"""Puts every row of comparisons.csv into words, for the section "All verdicts" of report.html."""

from collections.abc import Iterator

import pandas as pd

from macso.evaluation.calibrators import RAW, with_calibrator
from macso.summary.results import Results
from macso.system.phrases import listed

LEADS = {"test": "On the test set", "shift": "Under shift", "ood": "On OOD inputs"}


def _clauses(rows: pd.DataFrame, of_rivals: bool) -> str:
    """Return one metric's verdicts in words, such as "better for a and b; unresolved for c".

    With ``of_rivals``, the rows compare one method with its rivals, as in "better than a and b".
    """
    side = "theirs" if of_rivals else "ours"
    links = {"better": "than", "worse": "than", "equivalent": "to", "unresolved": "against"}
    clauses = []
    for verdict, link in links.items():
        titles = [entry.title for entry in rows[side][rows.verdict == verdict]]
        if titles:
            names = f"all {len(titles)}" if len(titles) == len(rows) > 2 else listed(titles)
            clauses.append(f"{verdict} {link if of_rivals else 'for'} {names}")
    return "; ".join(clauses)


def all_verdicts(results: Results, dataset: str) -> Iterator[tuple[str, list[str]]]:
    """Yield a heading for each question and split, with a sentence for each metric."""
    rows, baseline = results.compared(results.of(dataset)), results.baseline_title
    keys = ["split", "against_baseline", "calibrator", "baseline_calibrator"]
    for key, group in rows.groupby(keys, sort=False, observed=True):
        split, against_baseline, ours, theirs = key
        if not against_baseline:
            question = f"{group.ours.iloc[0].title} against its rivals, as trained"
        elif theirs == RAW and ours != RAW:
            question = f"{with_calibrator(baseline, ours)} against {baseline} as trained"
        else:
            each = "each method as trained" if ours == RAW else with_calibrator("each method", ours)
            question = f"{each} against {with_calibrator(baseline, theirs)}"
        sentences = [
            f"{results.metrics[metric].unit.name} is {_clauses(found, not against_baseline)}."
            for metric, found in group.groupby("metric", sort=False, observed=True)
        ]
        yield f"{LEADS[split]}, {question}", sentences
