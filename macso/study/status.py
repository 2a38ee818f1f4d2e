"""How far a study has come, and what the rest will cost."""

from collections import Counter, defaultdict
from statistics import fmean, median
from typing import Any

from macso.files import digest, read_json
from macso.runs import store
from macso.study.agenda import Agenda
from macso.study.runs import Run

STATES = ("finished", "diverged", "partial", "failed", "damaged", "waiting")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def in_bytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def in_time(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.0f} hours"


def headline(agenda: Agenda) -> str:
    total = len(agenda.runs) + len(agenda.undecided)
    downloads = f"{in_bytes(agenda.download_bytes)} of" if agenda.download_bytes else "no"
    weights = len(agenda.jobs["weights"])
    return (
        f"Study {agenda.plan.name} needs {counted(agenda.trainings, 'training')} (of {total:,}) "
        f"and {downloads} downloads"
        + (
            f", besides the weights of {counted(weights, 'pretrained network')}."
            if weights
            else "."
        )
    )


def kind_of(run: Run) -> str:
    """Equal for runs whose epochs cost about the same: the loss hardly matters."""
    recipe = run.training.recipe
    sizes = recipe.batch_size, recipe.train_size, recipe.precision
    return digest(run.source.name, repr(run.training.model), sizes)


def _measured(agenda: Agenda) -> dict[str, dict[str, Any]]:
    records = defaultdict(list)
    for run in agenda.runs.values():
        if (record := store.finished(run.folder)) and record["status"] == "finished":
            records[kind_of(run)].append(record)
    return {
        kind: {
            "epoch_seconds": median(record["cost"]["epoch_seconds"] for record in found),
            "bytes": fmean(sum(record["files"].values()) for record in found),
            "basis": f"{counted(len(found), 'finished run')} on {found[0]['cost']['device']}",
        }
        for kind, found in records.items()
    }


def _estimate(agenda: Agenda, timings: dict[str, dict[str, Any]]) -> dict[str, Any]:
    costs = _measured(agenda) | timings
    known = [(run, costs[kind]) for run in agenda.left if (kind := kind_of(run)) in costs]
    return {
        "trainings": len(known),
        "seconds": sum(
            cost["epoch_seconds"] * (run.training.recipe.epochs - _epochs_done(run))
            for run, cost in known
        ),
        "bytes": sum(cost["bytes"] for _, cost in known),
        "basis": list(dict.fromkeys(f"{r.folder.parents[1].name}: {c['basis']}" for r, c in known)),
    }


def _epochs_done(run: Run) -> int:
    return len(read_json(run.folder / store.HISTORY) or ())


def _detail(run: Run, state: str) -> dict[str, Any]:
    ending = read_json(run.folder / (store.FAILURE if state == "failed" else store.RECORD)) or {}
    usual = {
        "partial": f"{_epochs_done(run)} of {run.training.recipe.epochs} epochs are done",
        "damaged": "a file is cut short or missing, so it will be trained anew",
    }
    cause = usual.get(state) or ending.get("cause", "not recorded")
    return {"state": state, "folder": str(run.folder), "cause": cause, "log": ending.get("log")}


def summary(agenda: Agenda, timings: dict[str, dict[str, Any]]) -> dict[str, Any]:
    states = {key: store.state(run.folder) for key, run in agenda.runs.items()}
    counts = Counter([*states.values(), *["waiting"] * len(agenda.undecided)])
    other_code = {
        (candidate.settings, seed)
        for cell in agenda.plan.cells
        for candidate in cell.candidates
        for seed in range(cell.seeds)
        if candidate.other_code(seed) and not store.finished(candidate.folder(seed))
    }
    return {
        "study": agenda.plan.name,
        "trainings": counts.total(),
        **{state: counts[state] for state in STATES},
        "other_code": len(other_code),
        "download_bytes": agenda.download_bytes,
        "estimate": _estimate(agenda, timings),
        "runs": [
            _detail(agenda.runs[key], state)
            for key, state in states.items()
            if state not in ("finished", "waiting")
        ],
    }


def describe(agenda: Agenda, found: dict[str, Any]) -> str:
    """A `summary` in words."""
    lines = [headline(agenda), *(f"{found[s]:>8,} {s}" for s in STATES if found[s])]
    for run in found["runs"]:
        lines += [f"{run['state']}: {run['folder']}", f"    {run['cause']}"]
        lines += [f"    log: {run['log']}"] if run["log"] else []
    if count := found["other_code"]:
        action = (
            "`reuse: true` is set" if agenda.plan.top.reuse else "set `reuse: true` to use them"
        )
        lines.append(f"Finished runs that differ only in their code: {count:,} ({action}).")
    if (estimate := found["estimate"])["trainings"]:
        lines.append(
            f"{counted(estimate['trainings'], 'training')}, one at a time, would take about "
            f"{in_time(estimate['seconds'])} and {in_bytes(estimate['bytes'])}, not counting "
            "start-up, evaluation and the data. This rests on:"
        )
        lines += [f"    {basis}" for basis in estimate["basis"]]
    if unknown := agenda.trainings - estimate["trainings"]:
        lines.append(
            f"No estimate for {counted(unknown, 'training')}: none of their kind has finished. "
            "Add --time for a short timing."
        )
    return "\n".join(lines)
