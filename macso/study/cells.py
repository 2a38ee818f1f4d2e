"""Expands one study's data sets, methods, sweep and grids into cells."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from macso.config.merge import Config, inherit
from macso.config.parts import Choice, grid, kind_of
from macso.config.schema import Dataset, Method, Study
from macso.config.settings import Mistake, check
from macso.errors import UserError, unknown
from macso.runs.identity import Code
from macso.runs.spec import Recipe, RunSpec
from macso.study.runs import Candidate, Cell, code_of, readable, show
from macso.study.sources import Sources

SWEPT = (*Recipe.__dataclass_fields__, "model")
Place = tuple[str, ...]


def cells_of(sources: Sources, name: str, study: Study) -> Iterator[Cell]:
    config, place, used = sources.config, ("studies", name), set()
    _check_grids(config, study, name == config.top.study, (*place, "grids"))
    for dataset, method in product(study.datasets, study.methods):
        entry: Dataset = config.datasets[dataset]
        seeds = study.seeds or entry.seeds
        sweep = {k: v for k, v in study.sweep.items() if _applies(config, k, method, place)}
        used |= set(sweep)
        for values in product(*sweep.values()):
            point = dict(zip(sweep, values, strict=True))
            candidates = _candidates(sources, study, dataset, method, point, place)
            yield Cell(
                dataset,
                method,
                ", ".join(map(show, values)),
                ", ".join(sweep),
                candidates,
                seeds,
                min(study.search_seeds or seeds, seeds) if len(candidates) > 1 else seeds,
                sources.shifts(dataset, study.shift),
                entry.resources,
            )
    if unused := [key for key in study.sweep if key not in used]:
        raise Mistake((*place, "sweep"), f"none of the study's methods has '{unused[0]}'")


def regridded(part: dict[str, Any] | None, study: Study) -> dict[str, Any] | None:
    """A loss's settings, with the study's `grids` in place of the lists that they name."""
    grids = study.grids or {}
    return part and {
        key: list(grids.get(f"{part['name']}.{key}", value)) if isinstance(value, list) else value
        for key, value in part.items()
    }


def _check_grids(config: Config, study: Study, own: bool, place: Place) -> None:
    parts = [part for m in config.methods.values() for part in (m.loss, m.penalty) if part]
    lists = {f"{p['name']}.{key}" for p in parts for key in p if isinstance(p[key], list)}
    used = [config.methods[member] for name in study.methods for member in config.members(name)]
    for key in study.grids or ():
        if key not in lists:
            raise Mistake(place, unknown("grid", key, sorted(lists)))
        name, _, setting = key.rpartition(".")
        values = [
            p.get(setting) for m in used for p in (m.loss, m.penalty) if p and p["name"] == name
        ]
        if own and values and not any(isinstance(value, list) for value in values):
            raise Mistake(place, f"no method here has a list for {key}; put the list in the method")


def _applies(config: Config, key: str, method: str, place: Place) -> bool:
    """A sweep of a loss's setting leaves alone the methods that lack it, such as a baseline."""
    role, _, setting = key.partition(".")
    if role not in ("loss", "penalty"):
        if role not in SWEPT or (setting and role != "model"):
            known = [*SWEPT, "loss.NAME", "penalty.NAME"]
            raise Mistake((*place, "sweep"), unknown("setting", key, known))
        return True
    parts = [getattr(config.methods[member], role) for member in config.members(method)]
    return all(p and (setting in p or setting in kind_of(role, p)[1].model_fields) for p in parts)


def _candidates(
    sources: Sources, study: Study, name: str, method: str, point: dict[str, Any], place: Place
) -> tuple[Candidate, ...]:
    config, place = sources.config, (*place, "sweep" if point else "grids")
    changes: dict[str, Any] = {}
    for key, value in point.items():
        role, _, setting = key.partition(".")
        changes = inherit(changes, {role: {setting: value} if setting else value})
    of_method: dict[str, Any] = {
        role: changes.pop(role) for role in ("loss", "penalty") if role in changes
    }
    dataset = check(Dataset, inherit(config.entry("datasets", name), changes), *place)
    source, recipe = sources.clean(name), dataset.recipe()

    def choices(role: str, given: dict[str, Any] | None, *entry: str) -> list[Choice]:
        found = grid(role, given, *place, role) if given else []  # the entry itself has passed
        try:
            for choice in found[:1]:
                Code((choice.part.target.partition(":")[0],), config.folders).name()
        except UserError as error:
            raise Mistake((*entry, role), str(error)) from None
        return found

    models, members = choices("model", dataset.model, "datasets", name), config.members(method)
    candidates: dict[str, Candidate] = {}
    for member in members:
        entry = check(Method, inherit(config.entry("methods", member), of_method), *place)
        losses = choices("loss", regridded(entry.loss, study), "methods", member)
        penalties = choices("penalty", regridded(entry.penalty, study), "methods", member)
        for parts in product(models, losses, *[penalties] * bool(penalties)):
            chosen = dict(zip(("model", "loss", "penalty"), parts, strict=False))
            training = RunSpec(parts[0].part, recipe, parts[1].part, pretrained=parts[0].pretrained)
            if penalties:
                training = replace(training, penalty=parts[2].part, beta=parts[2].beta)
            candidate = Candidate(
                training,
                source,
                code_of(training, config.folders),
                config.top.results_dir
                / "runs"
                / readable(f"{source.origins[0].format}-{parts[0].label}")
                / readable("+".join(choice.label for choice in parts[1:])),
                ({"method": member} if len(members) > 1 else {})
                | {
                    f"{r}.{k}": v
                    for r, choice in chosen.items()
                    for k, v in choice.searched.items()
                },
                [f"{role}.{key}" for role, choice in chosen.items() for key in choice.edges],
                config.top.reuse,
            )
            candidates.setdefault(candidate.settings, candidate)
    return tuple(candidates.values())
