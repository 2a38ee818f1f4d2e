"""The report's opening: does anything beat the baseline with temperature scaling, and so what?"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import Any, NamedTuple

import pandas as pd

from macso.evaluation.calibrators import RAW, SCALED
from macso.evaluation.metrics import METRICS
from macso.summary.results import Outcome, Results
from macso.system.phrases import counted, listed
from macso.verdicts.decisions import remedy
from macso.verdicts.statistics import MIN_SEEDS

# A win in one of these is a reason to change. Each further metric would be one more chance of a
# false win, so wins in the others are told but not acted on.
DECISIVE = ("ece", "brier")
GROUPS = {
    "all three ECEs": ("ece", "adaptive_ece", "smooth_ece"),
    "all three scores of failure detection": ("aurc", "augrc", "failure_auroc"),
}
ELSEWHERE = {"shift": "under shift", "ood": "on OOD inputs"}
MOST_NAMES = 4
SAME_TIME = 0.1  # times within this share of each other are within a shared machine's noise


class Answer(NamedTuple):
    found: list[str]  # sentences
    advice: str = ""
    to_settle: str = ""


def answer(results: Results, dataset: str) -> Answer:
    outcomes = [outcome for outcome in results.of(dataset) if outcome.runs]
    if not outcomes:
        return _without_runs(results.of(dataset))
    opening = []
    if useless := [outcome for outcome in outcomes if outcome.learnt_nothing]:
        runs = listed(f"{o.learnt_nothing} of {len(o.runs)} of {o.title}" for o in useless)
        opening.append(f"Some runs learnt nothing: {runs} are no better than a constant guess.")
    if len(useless) == len(outcomes):
        return Answer(opening, "Use none of these: mend the recipe or the data first.")
    baselines = [o for o in outcomes if o.entry.method == results.outline.baseline]
    if not baselines:
        return Answer([*opening, f"{results.baseline_title}, the baseline, has no result here."])
    said = _Contest(results, outcomes, baselines).answer()
    return said._replace(found=opening + said.found)


def _without_runs(outcomes: list[Outcome]) -> Answer:
    if failure := outcomes[0].entry.failure:
        return Answer([f"The data could not be read: {failure}"])
    if any(outcome.summary.diverged for outcome in outcomes):
        return Answer(["No run has finished without diverging."])
    return Answer(["No run has finished yet. `macso plan` lists those that failed."])


def _is_small(rows: pd.DataFrame) -> pd.Series:
    """Mark the differences that lie within the margin, however certain they are."""
    return rows.difference.abs() < rows.margin


def _titled(title: str, calibrator: str) -> str:
    return title if calibrator == RAW else f"{title} with temperature scaling"


def _some(titles: list[str]) -> str:
    return listed(titles) if len(titles) <= MOST_NAMES else f"{len(titles)} methods"


def prices_beside(ours: Outcome, theirs: Outcome) -> Iterator[str]:
    """Times are compared only if they are of the same hardware."""
    ratio = ours.training_seconds / theirs.training_seconds
    if ours.devices == theirs.devices and not math.isnan(ratio):
        same = abs(ratio - 1) < SAME_TIME
        yield "it trains about as fast" if same else f"it takes {ratio:.2g} times as long to train"
    if not math.isnan(ours.passes) and ours.passes != theirs.passes:
        passes = "pass" if ours.passes == 1 else "passes"
        yield f"a prediction takes {ours.passes:.0f} forward {passes}"


class _Contest:
    """The methods on one data set against the fair baseline."""

    def __init__(self, results: Results, outcomes: list[Outcome], baselines: list[Outcome]) -> None:
        self.results, self.baselines = results, baselines
        self.scaling = SCALED if SCALED in results.outline.calibrators else RAW
        self.fair = _titled(results.baseline_title, self.scaling)
        rows = results.compared([o for o in outcomes if o not in baselines])
        rows = rows[rows.against_baseline & rows.calibrator.isin([RAW, self.scaling])]
        # A metric that scaling cannot change is compared only once, as trained.
        unmoved = [
            results.ignores_scaling(*key) for key in zip(rows.metric, rows.split, strict=True)
        ]
        rows = rows.assign(unmoved=pd.Series(unmoved, rows.index, dtype=bool))
        self.rows = rows[(rows.baseline_calibrator == self.scaling) | rows.unmoved]
        self.clean = self.rows[self.rows.split == "test"]

    def answer(self) -> Answer:
        if self.clean.empty:
            return Answer([f"Nothing is compared with {self.fair}, {self._of_baseline()}."])
        if self.clean.seeds.max() < MIN_SEEDS:
            return Answer(
                [
                    f"With fewer than {MIN_SEEDS} seeds, no method can be said to beat "
                    f"{self.fair}, {self._of_baseline()}.",
                    "The intervals below cover the choice of test rows, and leave out that another "
                    "training would give another model.",
                ],
                f"Get at least {MIN_SEEDS} seeds of each method, and better 5, before you choose.",
            )
        wins = self.clean[self.clean.verdict == "better"]
        small, wins = wins[_is_small(wins)], wins[~_is_small(wins)]
        choice = self._choice(wins[wins.metric.isin(DECISIVE)])
        found = [
            self._calibration(wins[wins.metric == "ece"], choice),
            self._small_gain(small[small.metric.isin(DECISIVE)], choice),
            self._other_wins(),
        ]
        return Answer([text for text in found if text], self._advice(choice), self._to_settle())

    def _metrics(self, found: Iterable[str]) -> str:
        """In few words, and without leaving any out."""
        names = list(dict.fromkeys(found))
        nouns = {name: metric.noun for name, metric in self.results.metrics.items()}
        rest = [nouns[name] for name in METRICS if name not in names]
        further = [nouns[name] for name in names if name not in METRICS]
        if len(rest) <= 1 and not further:
            return f"every metric but {rest[0]}" if rest else "every metric"
        whole = {title: group for title, group in GROUPS.items() if set(group) <= set(names)}
        alone = [name for name in names if not any(name in group for group in whole.values())]
        return listed([*(nouns[name] for name in alone), *whole])

    def _outcome(self, entry: Any) -> Outcome:
        return self.results.outcomes[entry.key]

    def _name(self, row: Any) -> str:
        unscaled = row.calibrator != self.scaling
        return (
            f"{row.ours.title} without scaling"
            if unscaled
            else _titled(row.ours.title, row.calibrator)
        )

    def _mean(self, entry: Any, metric: str, calibrator: str) -> str:
        return METRICS[metric].unit.text(self._outcome(entry).mean(metric, "test", calibrator))

    def _of_scaling(self) -> str | None:
        """The verdict on what temperature scaling does to the baseline's ECE."""
        rows = self.results.compared(self.baselines[:1])
        rows = rows[rows.against_baseline & (rows.split == "test") & (rows.metric == "ece")]
        return str(rows.verdict.iloc[0]) if len(rows) else None

    def _of_baseline(self) -> str:
        entry = self.baselines[0].entry
        where = f" at {entry.sweep} {entry.variant}" if entry.variant else ""
        raw, scaled = (self._mean(entry, "ece", calibrator) for calibrator in (RAW, self.scaling))
        if self.scaling == RAW:
            return f"whose calibration error (ECE){where} is {raw}"
        if change := {"better": "lowers", "worse": "raises"}.get(self._of_scaling() or ""):
            return (
                f"where scaling {change} the calibration error (ECE){where} from {raw} to {scaled}"
            )
        return f"whose calibration error (ECE){where} is {scaled}, or {raw} without scaling"

    def _of_same(self, row: Any, rows: pd.DataFrame) -> pd.DataFrame:
        """Those of ``rows`` that are about the same method under the same calibrator."""
        same = pd.Series([entry is row.ours for entry in rows.ours], rows.index, dtype=bool)
        return rows[same & ((rows.calibrator == row.calibrator) | rows.unmoved)]

    def _losses(self, row: Any, split: str = "test") -> list[str]:
        rows = self._of_same(row, self.rows)
        lost = rows.metric[(rows.split == split) & (rows.verdict == "worse")]
        return list(lost)

    def _choice(self, wins: pd.DataFrame) -> Any:
        """Of the winners, one that loses in nothing; among those, validation data decides."""

        def validation(row: Any) -> dict[int, float]:
            return self._outcome(row.ours).by_seed("nll", "val", row.calibrator)

        # Each seed has its own validation rows, so only the seeds that all have can be compared.
        seeds = [set(validation(row)) for row in wins.itertuples()]
        shared = set.intersection(*seeds) if seeds else set()

        def rank(row: Any) -> tuple[bool, float, bool]:
            score = fmean([validation(row)[seed] for seed in shared] or [0])
            return bool(self._losses(row)), score, row.metric != "ece"

        return min(wins.itertuples(), key=rank, default=None)

    def _size(self, row: Any) -> str:
        ours = self._mean(row.ours, row.metric, row.calibrator)
        theirs = self._mean(row.theirs, row.metric, row.baseline_calibrator)
        unit = METRICS[row.metric].unit
        low, high = map(unit.number, sorted(map(abs, (row.low, row.high))))
        points = " points" if unit.unit == "%" else ""
        return f"{ours} against {theirs} (95% interval of the gain: {low} to {high}{points})"

    def _calibration(self, wins: pd.DataFrame, choice: Any) -> str:
        if wins.empty:
            rows = self.clean[
                (self.clean.metric == "ece") & (self.clean.calibrator == self.scaling)
            ]
            clauses = []
            for verdict in ("equivalent", "worse", "unresolved"):
                if titles := [entry.title for entry in rows.ours[rows.verdict == verdict]]:
                    verb = "is" if len(titles) == 1 else "are"
                    clauses.append(f"{_some(titles)} {verb} {verdict}")
            ece = self.clean[self.clean.metric == "ece"]
            if (ece.verdict == "better").any():
                return f"No method gains enough to matter over {self.fair}, {self._of_baseline()}."
            lead = "with scaling, " if self.scaling == SCALED else ""
            return (
                f"No method is shown to be better calibrated than {self.fair}, "
                f"{self._of_baseline()} ({lead}{'; '.join(clauses)})."
            )
        best = choice if choice.metric == "ece" else self._choice(wins)
        sentence = (
            f"{self._name(best)} is better calibrated than {self.fair}: "
            f"its calibration error (ECE) is {self._size(best)}"
        )
        others = list(dict.fromkeys(e.title for e in wins.ours if e is not best.ours))
        if others:
            sentence += f"; {_some(others)} also {'beats' if len(others) == 1 else 'beat'} it"
        return f"{sentence}."

    def _small_gain(self, small: pd.DataFrame, choice: Any) -> str:
        """Tell of the largest real gain that lies within the margin, in ECE if there is one."""
        in_ece = small[small.metric == "ece"]
        small = in_ece if len(in_ece) or choice is not None else small
        if small.empty:
            return ""
        best = max(small.itertuples(), key=lambda row: abs(row.difference))
        metric = METRICS[best.metric]
        others = list(dict.fromkeys(e.title for e in small.ours if e is not best.ours))
        return (
            f"The gain of {self._name(best)} in {metric.noun} is real but small: {self._size(best)}"
            f", where less than {metric.unit.text(best.margin)} is no reason to change method."
            + (f" So is the gain of {_some(others)}." if others else "")
        )

    def _other_wins(self) -> str:
        """Every resolved win that the first sentence does not tell."""
        wins, clauses = self.rows[self.rows.verdict == "better"], []
        for lead, rows in (
            ("on the test set", wins[(wins.split == "test") & (wins.metric != "ece")]),
            *((where, wins[wins.split == split]) for split, where in ELSEWHERE.items()),
        ):
            metrics: dict[str, list[str]] = defaultdict(list)
            for entry, metric in zip(rows.ours, rows.metric, strict=True):
                metrics[entry.title].append(metric)
            by_metrics: dict[str, list[str]] = defaultdict(list)
            for title, names in metrics.items():
                by_metrics[self._metrics(names)].append(title)
            parts = [f"by {_some(titles)} (in {names})" for names, titles in by_metrics.items()]
            if len(parts) > MOST_NAMES:
                parts = [f"by {len(metrics)} methods in at least one metric (see All verdicts)"]
            if parts:
                clauses.append(f"{lead} {listed(parts)}")
        also = "also " if ((wins.split == "test") & (wins.metric == "ece")).any() else ""
        return f"That baseline is {also}beaten {'; and '.join(clauses)}." if clauses else ""

    def _cost(self, choice: Any) -> str:
        same = self._of_same(choice, self.clean)
        (accuracy,) = same[
            (same.metric == "accuracy") & (same.theirs == choice.theirs)
        ].itertuples()
        change = METRICS["accuracy"].unit.number(accuracy.difference, "+")
        cost = f"its accuracy differs by {change} points ({accuracy.verdict})"
        *first, last = cost, *prices_beside(*map(self._outcome, (choice.ours, choice.theirs)))
        return f"{', '.join(first)}, and {last}" if first else last

    def _advice(self, choice: Any) -> str:
        fallback = self.results.baseline_title if self._of_scaling() == "worse" else self.fair
        unusable = any(outcome.learnt_nothing for outcome in self.baselines)
        if choice is None:
            if unusable:
                return "Mend the baseline's recipe before you choose."
            advice = f"Use {fallback}, which needs no other training and no search of settings"
            return f"{advice}{self._under_shift()}."
        title = self._name(choice)
        gain = "" if choice.metric == "ece" else f"its Brier score is {self._size(choice)}, "
        if (losses := self._losses(choice)) and not unusable:
            return (
                f"Use {fallback}, unless {METRICS[choice.metric].noun} matters most: {title} is "
                f"worse in {self._metrics(losses)}; {gain}{self._cost(choice)}."
            )
        advice = f"Use {title}: {gain}{self._cost(choice)}"
        for split, where in ELSEWHERE.items():
            if lost := self._losses(choice, split):
                advice += f"; but {where} it is worse in {self._metrics(lost)}"
        return f"{advice}."

    def _under_shift(self) -> str:
        shifted = self.rows[(self.rows.split == "shift") & self.rows.metric.isin(DECISIVE)]
        choice = self._choice(shifted[(shifted.verdict == "better") & ~_is_small(shifted)])
        if choice is None:
            return ""
        advice = f"; if your inputs will shift, try {self._name(choice)}"
        losses = [
            f"{self._metrics(lost)} {where}"
            for split, where in {"test": "on the test set", **ELSEWHERE}.items()
            if (lost := self._losses(choice, split))
        ]
        return f"{advice}, though it is worse in {', and in '.join(losses)}" if losses else advice

    def _to_settle(self) -> str:
        rows = self.clean[(self.clean.metric == "ece") & (self.clean.calibrator == self.scaling)]
        remedies = defaultdict(list)
        for row in (
            rows[rows.verdict == "unresolved"].dropna(subset="test_data_factor").itertuples()
        ):
            size = self._outcome(row.ours).data.rows("test")
            text = remedy(int(row.seeds_needed), int(row.seeds), row.test_data_factor, size)
            remedies[text].append(row.ours.title)
        if len(remedies) > MOST_NAMES:
            count = counted(sum(map(len, remedies.values())), "unresolved ECE comparison")
            return f"comparisons.csv says what would settle each of the {count}."
        parts = [f"{text} for {_some(titles)}" for text, titles in remedies.items()]
        return f"To settle ECE would take {'; '.join(parts)}." if parts else ""
