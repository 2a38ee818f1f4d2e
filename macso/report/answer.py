"""Words the recommendation for a data set, which opens report.html and findings.txt.

verdicts/recommendation.py decides, and the template answer.html holds the sentences. The page
shows the rendered HTML as it is, and findings.txt shows the same paragraphs without their tags.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from macso.evaluation.metrics import METRICS
from macso.evaluation.set_metrics import SET_METRICS
from macso.report import shipping
from macso.report.conclusions import conclusions
from macso.summary.results import Results
from macso.system.phrases import listed
from macso.verdicts.recommendation import Cost, recommend
from macso.verdicts.statistics import MIN_SEEDS

METRIC_GROUPS = {
    "all three ECEs": ("ece", "adaptive_ece", "smooth_ece"),
    "all three scores of failure detection": ("aurc", "augrc", "failure_auroc"),
}
SAME_TIME = 0.1  # times within this share of each other are within a shared machine's noise


def answer(results: Results, dataset: str) -> str:
    """Return the findings on a data set as HTML paragraphs, with every name escaped."""
    jinja = Environment(autoescape=True, undefined=StrictUndefined)
    jinja.filters.update(listed=listed, prices=prices, nouns=lambda names: _nouns(results, names))
    template = jinja.from_string(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    found, outcomes = recommend(results, dataset), results.of(dataset)
    shipped = results.summary.shipping.get(dataset)
    risks = shipped.risks if shipped else None
    if found.baseline and not shipped:
        risks = found.baseline.runs[0].assessments.get(found.calibrator)
    return template.render(
        found=found,
        results=results,
        outcomes=[outcome for outcome in outcomes if not outcome.entry.reference],
        shipped=shipped,
        risks=risks,
        conclusions=conclusions,
        words=shipping,
        MIN_SEEDS=MIN_SEEDS,
    )


def _nouns(results: Results, names: Iterable[str]) -> str:
    """Name some metrics in few words, without leaving any out."""
    nouns = {name: results.metrics[name].noun for name in names}
    compared = set(results.comparisons.metric)
    usual = METRICS | {name: metric for name, metric in SET_METRICS.items() if name in compared}
    missing = [metric.noun for name, metric in usual.items() if name not in nouns]
    if len(METRICS.keys() - nouns.keys()) <= 1 and nouns.keys() <= usual.keys():
        return f"every metric but {listed(missing)}" if missing else "every metric"
    groups = {title: group for title, group in METRIC_GROUPS.items() if set(group) <= set(nouns)}
    grouped = {name for group in groups.values() for name in group}
    return listed([*(noun for name, noun in nouns.items() if name not in grouped), *groups])


def prices(cost: Cost) -> Iterator[str]:
    """Yield a clause for each known part of a method's cost."""
    if (ratio := cost.time_ratio) is not None:
        same = abs(ratio - 1) < SAME_TIME
        yield "it trains about as fast" if same else f"it takes {ratio:.2g} times as long to train"
    if cost.passes:
        yield f"a prediction takes {cost.passes:.0f} forward pass{'es' if cost.passes > 1 else ''}"
