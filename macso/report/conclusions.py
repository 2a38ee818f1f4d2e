"""Says in a few plain sentences what an `Assessment` shows. The sentences are not escaped."""

import math
from collections.abc import Iterator
from itertools import groupby
from statistics import NormalDist

from macso.evaluation.assessment import Assessment, Estimate, RiskScores, by_name
from macso.evaluation.intervals import Z
from macso.system.phrases import counted, listed

FEW = 100  # rows of the rarer outcome, below which a validation is imprecise (Collins et al., 2016)
CLOSE = 1.25  # an O:E or a slope is close to 1 if its whole interval lies within this factor of 1


def percent(share: float) -> str:
    """Return a share with one decimal, or with two significant digits if it is below 1%."""
    return f"{100 * share:.2g}%" if 0 < share < 0.01 else f"{share:.1%}"


def _with_interval(estimate: Estimate) -> str:
    return f"{estimate.value:.3g}, 95% interval {estimate.low:.3g} to {estimate.high:.3g}"


def is_close(estimate: Estimate) -> bool:
    """Return whether an O:E or a slope is shown to be so near 1 that the rest hardly matters."""
    return estimate.low >= 1 / CLOSE and estimate.high <= CLOSE


def conclusions(assessment: Assessment) -> list[str]:
    """Return sentences on a model's calibration, ranking, usefulness and subgroups.

    The first gives the numbers of rows and events. The others call the model "it".
    """
    rows, events = assessment.rows, assessment.events
    sentences = [f"The event '{assessment.event_name}' occurs in {events:,} of {rows:,} rows."]
    if 0 < events < rows:
        sentences += [*_level(assessment), *_slope(assessment), *_ranking(assessment)]
        sentences += [*_benefit(assessment), *_subgroups(assessment)]
        if (fewer := min(events, rows - events)) < FEW:
            few = counted(fewer, "event") if fewer == events else f"{counted(fewer, 'row')} without"
            sentences.append(f"With only {few}, the scores are imprecise; {FEW} are advised.")
    return sentences + assessment.notes


def _level(scores: RiskScores) -> Iterator[str]:
    ratio = scores.observed_to_expected
    if not (ratio and scores.mean_risk and scores.observed):
        return
    predicted, observed = percent(scores.mean_risk.value), percent(scores.observed.value)
    if ratio.excludes(1):
        degree = "slightly " if is_close(ratio) else ""
        verdict = f"so its risks are {degree}too {'low' if ratio.value > 1 else 'high'}"
    elif is_close(ratio):
        verdict = "so its risks are right on average"
    else:
        verdict = "a gap that chance can explain"
    yield (
        f"It predicts a mean risk of {predicted} where {observed} is observed, {verdict} "
        f"(O:E {_with_interval(ratio)})."
    )


def _slope(scores: RiskScores) -> Iterator[str]:
    slope = scores.slope
    if slope and slope.excludes(1) and slope.value > 0:
        degree = "slightly " if is_close(slope) else ""
        fault = "too extreme" if slope.value < 1 else "too close to their mean"
        yield f"Its risks are {degree}{fault} (slope {_with_interval(slope)})."


def _ranking(scores: RiskScores) -> Iterator[str]:
    if not (area := scores.auroc):
        return
    if area.low > 0.5:
        verdict = f"It ranks an event above another row in {percent(area.value)} of such pairs"
    elif area.high < 0.5:
        verdict = "It ranks the events below the other rows, so the classes may be swapped"
    else:
        verdict = "It is not shown to rank the events better than chance"
    yield f"{verdict} (AUROC {_with_interval(area)})."


def _benefit(assessment: Assessment) -> Iterator[str]:
    """Name the longest run of thresholds at which the model beats both simple policies."""
    if not (curve := assessment.decision):
        return
    points = zip(curve.x, curve.y, assessment.treat_all, strict=True)
    runs = groupby(points, key=lambda point: point[1] > max(point[2], 0))
    ranges = [[threshold for threshold, _, _ in run] for is_better, run in runs if is_better]
    longest = max(ranges, key=len, default=[])
    if len(longest) < 2 or not assessment.auroc or assessment.auroc.low <= 0.5:
        yield "Acting on its risks is not shown to beat treating all rows or none."
    else:
        yield (
            "On these rows, acting on its risks beats treating all or none at thresholds from "
            f"{100 * longest[0]:g}% to {100 * longest[-1]:g}%."
        )


def _subgroups(assessment: Assessment) -> Iterator[str]:
    """Name the subgroups whose O:E differs from 1, with Bonferroni's correction."""
    named = {name: x.observed_to_expected for name, x in by_name(assessment.subgroups).items()}
    ratios = {name: ratio for name, ratio in named.items() if ratio}
    if ratios:
        widening = NormalDist().inv_cdf(1 - 0.025 / len(ratios)) / Z
        off = [
            f"too {'low' if ratio.value > 1 else 'high'} for {name} (O:E {ratio.value:.3g})"
            for name, ratio in ratios.items()
            if abs(math.log(ratio.value)) > widening * math.log(ratio.high / ratio.value)
        ]
        nothing = "No subgroup's risks are shown to be too high or too low."
        yield f"Its risks are {listed(off)}." if off else nothing
    if unjudged := [name for name in named if name not in ratios]:
        yield f"Subgroups that cannot be judged, since they lack a class: {listed(unjudged)}."
