"""Writes the tables of docs/results.md from the files that cut.py has left here."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from cited import BASELINE, COLUMNS, HERE, KEY, Column, claims

from macso.evaluation.metrics import BUILT_IN_METRICS
from macso.report.tables.formats import markdown_text
from macso.system.phrases import listed
from macso.verdicts.statistics import MIN_SEEDS

PAGE = HERE.parent / "docs/results.md"
# The studies that judge the claims.
TITLES = {"cifar10": "CIFAR-10", "fashion": "Fashion-MNIST", "newsgroups": "20 Newsgroups"}
MARKS = {"better": "**{}** ✓", "worse": "{} ✗", "equivalent": "{} =", "unresolved": "{}"}
STATES = {"better": "supported", "worse": "contradicted", "unresolved": "open"}
REGION = re.compile(r"(?s)(<!-- (\w+) -->\n).*?(<!-- end -->)")


def _table(header: list[str], rows: Iterable[list[str]], words: int) -> str:
    """The first ``words`` columns are aligned left."""
    rule = ["---" if place < words else "--:" for place in range(len(header))]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def _selected(method: pd.Series) -> str:
    return markdown_text(method.selected) + (" †" if method.at_edge else "")


class Study:
    def __init__(self, home: Path, name: str) -> None:
        methods = pd.read_csv(home / name / "methods.csv", keep_default_na=False)
        self.methods = methods.set_index("method").sort_values("Brier", kind="stable")
        self.columns = [column for column in COLUMNS if column.heading in methods]
        self.baseline, self.timed = self.methods.loc[BASELINE], "seconds" in methods
        rows = pd.concat(map(pd.read_csv, sorted(home.glob("*/comparisons.csv"))))
        self.comparisons = rows[rows.dataset == methods.dataset[0]].set_index(KEY).sort_index()

    def _verdict(self, method: str, column: Column) -> str:
        if method == BASELINE:
            return "unresolved"
        return str(self.comparisons.verdict[column.key(method)])

    def _wins(self) -> str:
        lines = []
        for column in self.columns:
            names = [m for m in self.methods.index if self._verdict(m, column) == "better"]
            if names:
                lines.append(f"- {column.heading}: {listed(f'`{name}`' for name in names)}.\n")
        if len(lines) < len(self.columns):
            lines.append("- Any other column: none.\n")
        return "".join(lines)

    def _row(self, name: str, method: pd.Series) -> list[str]:
        scores = [
            MARKS[self._verdict(name, column)].format(column.unit.number(method[column.heading]))
            for column in self.columns
        ]
        title = f"**`{name}`, the baseline**" if name == BASELINE else f"`{name}`"
        cost = [f"{method.seconds / self.baseline.seconds:.1f}×"] if self.timed else []
        return [title, _selected(method), *scores, *cost]

    def leaderboard(self) -> str:
        header = ["Method", "Selected", *(c.unit.heading for c in self.columns)]
        rows = [self._row(name, method) for name, method in self.methods.iterrows()]
        header += ["Time"] if self.timed else []
        parts = [_table(header, rows, words=2)]
        if self.baseline.seeds >= MIN_SEEDS:
            opening = "The methods that beat the baseline:\n"
            parts = [opening, self._wins(), *parts]
        time = f"It trains in {self.baseline.seconds:.0f} s." if self.timed else ""
        floor = f"The baseline has an ECE floor of {self.baseline.floor:.2%}."
        return "\n".join([*parts, f"{floor} {time}".strip() + "\n"])

    def judge(self, claim: pd.Series) -> str:
        if (key := tuple(claim[KEY])) not in self.comparisons.index:
            return "not tested"
        row, unit = self.comparisons.loc[key], BUILT_IN_METRICS[claim.metric].unit
        tie = "supported" if claim.needs == "no loss" else "equivalent"
        difference, low, high = (unit.number(x, "+") for x in (row.difference, row.low, row.high))
        return f"{STATES.get(row.verdict, tie)}: {difference} ({low} to {high})"


def claims_table(studies: dict[str, Study]) -> str:
    rows, previous = [], None
    for _, claim in claims().iterrows():
        cells = [study.judge(claim) for study in studies.values()]
        text = "" if claim.claim == previous else claim.claim
        rows.append([text, BUILT_IN_METRICS[claim.metric].unit.heading, *cells])
        previous = claim.claim
    header = ["Claim", "Score", *(TITLES[name] for name in studies)]
    return _table(header, rows, words=len(header))


def written(page: str, home: Path = HERE) -> str:
    """Each part from `<!-- NAME -->` to `<!-- end -->` is written anew."""
    studies = {p.parent.name: Study(home, p.parent.name) for p in home.glob("*/methods.csv")}
    parts = {name: study.leaderboard() for name, study in studies.items()}
    parts["claims"] = claims_table({name: studies[name] for name in TITLES if name in studies})
    return REGION.sub(lambda found: f"{found[1]}{parts[found[2]]}{found[3]}", page)


if __name__ == "__main__":
    PAGE.write_text(written(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
