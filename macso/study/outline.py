"""Describes a plan to the report, which knows nothing of configs or runs' names."""

from typing import Any

import yaml

from macso.config.merge import Config
from macso.config.schema import USUAL_CRITERION, Method
from macso.data.sources import FORMATS
from macso.study.experiment import Experiment
from macso.study.plan import Plan
from macso.summary import published
from macso.summary.outline import Entry, Outline

# Digests, so that an edit to config.yaml cannot pass for the paper's recipe.
PAPERS_RECIPES = {
    "3b2bb7d1f050": "cifar10",
    "a7f975e08b1a": "cifar100",
    "0c8e5265813e": "tiny-imagenet",
    "8e0fb8e0515e": "svhn",
    "409f5671661a": "mendeley",
    "63d120a75e02": "20newsgroups",
}


def _untitled(method: Method | None) -> dict[str, Any] | None:
    return method.model_dump(exclude={"title"}) if method else None


def _papers_methods(plan: Plan) -> set[str]:
    """Those whose settings and grids are the catalogue's."""
    if any(part.grids for part in plan.parts.values()):
        return set()
    config, catalogue = plan.config, Config(plan.config.layers[:1]).methods
    return {
        method
        for method in plan.methods
        if all(
            _untitled(config.methods[m]) == _untitled(catalogue.get(m))
            for m in (method, *config.alternatives(method))
        )
    }


def _entry(plan: Plan, experiment: Experiment, papers_methods: set[str]) -> Entry:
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
        penalised=any(one.first.spec.penalty for one in experiment.candidates),
        shifted=any(shift.split == "shift" for shift in experiment.shifts),
        has_ood=any(shift.split == "ood" for shift in experiment.shifts),
        long_tailed=any(one.first.spec.recipe.imbalance for one in experiment.candidates),
        select=experiment.select,
        averaged=experiment.averaged,
        published=in_paper if published.numbers(in_paper, experiment.label) else None,
        has_official=bool(FORMATS[origins[0].format].downloads),
        source_gone=any(origin.path and not origin.path.exists() for origin in origins),
        folder=plan.folder_of(experiment),
    )


def outline_of(plan: Plan, report_code: str = "") -> Outline:
    papers_methods = _papers_methods(plan)
    ordered = sorted(plan.experiments, key=lambda e: plan.datasets.index(e.dataset))
    return Outline(
        name=plan.name,
        baseline=plan.baseline,
        focus=plan.focus,
        scoring=plan.scoring,
        margins=plan.study.margins,
        select=plan.study.select or USUAL_CRITERION,
        datasets=plan.datasets,
        methods=plan.methods,
        entries=[_entry(plan, experiment, papers_methods) for experiment in ordered],
        tables=plan.views("tables", plan.scoring),
        figures=plan.views("figures", plan.scoring),
        config=yaml.safe_dump(plan.resolved(), sort_keys=False, default_flow_style=None),
        code=report_code,
        columns={
            name: found for name, found in plan.sources.columns.items() if name in plan.datasets
        },
        tensorboard=plan.top.tensorboard,
    )
