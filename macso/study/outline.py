"""Turns a plan into an `Outline`, which is all that the report is told about a study.

The report therefore needs to know nothing of configs or of how runs are named.
"""

from typing import Any

import yaml

from macso.config.merge import Config
from macso.config.schema import USUAL_CRITERION, Method
from macso.data.formats import FORMATS
from macso.study.experiment import Experiment
from macso.study.plan import Plan
from macso.summary import published
from macso.summary.outline import Entry, Outline

# The paper's data sets, by `Experiment.setup`. The hashes are written out so that an edited
# config.yaml cannot pass for the paper's recipe.
PAPERS_RECIPES = {
    "3b2bb7d1f050": "cifar10",
    "a7f975e08b1a": "cifar100",
    "0c8e5265813e": "tiny-imagenet",
    "8e0fb8e0515e": "svhn",
    "409f5671661a": "mendeley",
    "63d120a75e02": "20newsgroups",
}


def _untitled(method: Method | None) -> dict[str, Any] | None:
    """Return a method's settings without its title, which changes no result."""
    return method.model_dump(exclude={"title"}) if method else None


def _papers_methods(plan: Plan) -> set[str]:
    """Return the study's methods whose settings and grids are unchanged from config.yaml."""
    if any(part.grids for part in plan.parts.values()):
        return set()
    config, catalogue = plan.config, Config(plan.config.layers[:1]).methods
    same = {m for m in catalogue if _untitled(config.methods.get(m)) == _untitled(catalogue[m])}
    return {method for method in plan.methods if {method, *config.alternatives(method)} <= same}


def _entry(plan: Plan, experiment: Experiment, papers_methods: set[str]) -> Entry:
    """Return what the report needs to know about one experiment."""
    origins, setup = experiment.source.origins, experiment.setup
    in_paper = PAPERS_RECIPES.get(setup) if experiment.method in papers_methods else None
    return Entry(
        dataset=experiment.dataset,
        method=experiment.method,
        sweep=experiment.sweep,
        variant=experiment.variant,
        label=experiment.label,
        title=plan.title_of(experiment.method) + experiment.label.removeprefix(experiment.method),
        seeds=len(experiment.judged_seeds),
        first_seed=experiment.judged_seeds[0],
        candidates=len(experiment.candidates),
        setup=setup,
        reference=experiment.reference,
        classes=origins[0].classes,
        subgroups=experiment.subgroups,
        penalised=any(run.spec.penalty for run in experiment.first_runs),
        shifted=any(shift.split == "shift" for shift in experiment.shifts),
        has_ood=any(shift.split == "ood" for shift in experiment.shifts),
        long_tailed=any(run.spec.recipe.imbalance for run in experiment.first_runs),
        select=experiment.select,
        averaged=experiment.averaged,
        published=in_paper if published.numbers(in_paper, experiment.label) else None,
        has_official=bool(FORMATS[origins[0].format].downloads),
        source_gone=any(origin.path and not origin.path.exists() for origin in origins),
        folder=plan.folder_of(experiment),
    )


def outline_of(plan: Plan, report_code: str = "") -> Outline:
    """Return a plan's outline. ``report_code`` is the hash of the code that makes the report."""
    papers_methods, columns = _papers_methods(plan), plan.sources.columns
    ordered = sorted(plan.experiments, key=lambda e: plan.datasets.index(e.dataset))
    return Outline(
        name=plan.name,
        baseline=plan.baseline,
        focus=plan.focus,
        scoring=plan.scoring,
        margins=plan.study.margins,
        select=plan.study.select or USUAL_CRITERION,
        datasets=plan.datasets,
        methods=list(dict.fromkeys(e.method for e in plan.experiments)),
        entries=[_entry(plan, experiment, papers_methods) for experiment in ordered],
        tables=plan.views("tables", plan.scoring),
        figures=plan.views("figures", plan.scoring),
        config=yaml.safe_dump(plan.resolved(), sort_keys=False, default_flow_style=None),
        code=report_code,
        columns={name: kinds for name, kinds in columns.items() if name in plan.datasets},
        tensorboard=plan.top.tensorboard,
    )
