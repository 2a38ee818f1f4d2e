"""All that tables, figures and the page are made from."""

from macso.report.comparisons import compare
from macso.report.outcomes import gather
from macso.study.plan import Plan


class Results:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.outcomes = gather(plan)
        self.comparisons = compare(self.outcomes, plan.baseline, plan.focus)
