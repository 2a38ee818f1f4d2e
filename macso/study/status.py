"""A study's progress in numbers and words, and what the rest will cost."""

from collections import Counter
from pathlib import Path
from typing import Any

from macso.data.identity import Source
from macso.data.sources import ENCODER_WEIGHTS, Download
from macso.runs import store
from macso.runs.run import Run
from macso.study.estimate import estimate
from macso.study.packing import rough_seconds
from macso.study.progress import Progress
from macso.system.errors import last_error
from macso.system.files import read_json
from macso.system.phrases import counted, in_bytes, in_time, listed

STATES = ("finished", "diverged", "partial", "failed", "damaged", "waiting")
MOST_CPU_SECONDS = 48 * 3600  # a study of more training than this needs GPUs


def downloads_left(progress: Progress) -> dict[Path, Download]:
    sources = [source for source in progress.sources if not source.is_prepared]
    wanted = [source.downloads for source in sources]
    return {path: file for files in wanted for path, file in files.items() if not path.exists()}


def _download_bytes(progress: Progress) -> int:
    return sum(file.size for file in downloads_left(progress).values())


def headline(progress: Progress) -> str:
    total = len(progress.runs) + len(progress.undecided)
    size = _download_bytes(progress)
    downloads = f"{in_bytes(size)} of downloads" if size else "no downloads"
    paths = {*progress.weights, *(e.folder / ENCODER_WEIGHTS for e in progress.encodings)}
    if weights := sum(not path.exists() for path in paths):
        downloads += f", besides the weights of {counted(weights, 'pretrained network')}"
    trainings = counted(len(progress.left), "training")
    return f"Study {progress.plan.name} needs {trainings} (of {total:,}) and {downloads}."


def cpu_seconds(progress: Progress) -> float:
    """A rough guess of the training that is left, on one core."""
    sources = {e.source.folder: e.source for e in progress.plan.experiments}
    return sum(rough_seconds(run.spec, sources[run.data]) for run in progress.left)


def without_gpu(progress: Progress) -> str | None:
    """What to say on a machine that has no GPU, if the work that is left needs one."""
    own = [part.without_gpu for part in progress.plan.parts.values() if part.without_gpu]
    if own and progress.left:
        return own[-1]
    if (seconds := cpu_seconds(progress)) > MOST_CPU_SECONDS:
        return f"On one CPU core, this study would take roughly {in_time(seconds)}."
    return None


def preparation_failure(source: Source, study: Path) -> str:
    """Return why the study's last attempt to prepare a data set failed, or "" if it did not."""
    for step in (step for step in source.lineage() if not step.is_prepared):
        log = (
            study / "logs" / ("encode" if step.encoding else "prepare") / f"{step.folder.name}.log"
        )
        if cause := last_error(log):
            return cause
    return ""


def _detail(run: Run, state: str) -> dict[str, Any]:
    ending = read_json(run.folder / (store.FAILURE if state == "failed" else store.RECORD)) or {}
    usual = {
        "partial": f"{store.epochs_done(run.folder)} of {run.spec.recipe.epochs} epochs are done",
        "damaged": "a file is cut short or missing, so it will be trained anew",
    }
    cause = usual.get(state) or ending.get("cause", "not recorded")
    return {"state": state, "folder": str(run.folder), "cause": cause, "log": ending.get("log")}


def summary(progress: Progress, timings: dict[str, dict[str, Any]]) -> dict[str, Any]:
    states = {key: store.state(run.folder) for key, run in progress.runs.items()}
    counts = Counter(states.values())
    counts["waiting"] += len(progress.undecided)
    candidates = [(c, e.seeds) for e in progress.plan.experiments for c in e.candidates]
    other_code = {c.run(seed).of_other_code() for c, seeds in candidates for seed in range(seeds)}
    return {
        "study": progress.plan.name,
        "trainings": counts.total(),
        **{state: counts[state] for state in STATES},
        "other_code": len(other_code - {None}),
        "download_bytes": _download_bytes(progress),
        "estimate": estimate(progress, timings),
        "runs": [
            _detail(progress.runs[key], state)
            for key, state in states.items()
            if state not in ("finished", "waiting")
        ],
    }


def describe(progress: Progress, found: dict[str, Any]) -> str:
    """A `summary` in words."""
    lines = [headline(progress), *(f"{found[s]:>8,} {s}" for s in STATES if found[s])]
    for run in found["runs"]:
        lines += [f"{run['state']}: {run['folder']}", f"    {run['cause']}"]
        lines += [f"    log: {run['log']}"] if run["log"] else []
    sources = {experiment.dataset: experiment.source for experiment in progress.plan.experiments}
    for dataset, source in sources.items():
        if cause := preparation_failure(source, progress.plan.folder):
            lines += [f"failed: the data of {dataset} could not be read", f"    {cause}"]
    if count := found["other_code"]:
        action = (
            "`reuse: true` is set" if progress.plan.top.reuse else "set `reuse: true` to use them"
        )
        lines.append(f"Finished runs that differ only in their code: {count:,} ({action}).")
    if (rest := found["estimate"])["seconds"]:
        kinds = {"training": "training", "evaluation": "evaluation", "shift": "shifted sets"}
        parts = [f"{in_time(x)} for {kinds[k]}" for k in kinds if (x := rest[f"{k}_seconds"])]
        lines.append(
            f"One job at a time, {counted(rest['trainings'], 'training')} and the scoring would "
            f"take about {in_time(rest['seconds'])} ({listed(parts)}) and {in_bytes(rest['bytes'])}"
            ", not counting start-up and the data." + (" This rests on:" if rest["basis"] else "")
        )
        lines += [f"    {basis}" for basis in rest["basis"]]
    if unknown := len(progress.left) - rest["trainings"]:
        lines.append(
            f"No estimate for {counted(unknown, 'training')}: none of their kind has finished. "
            "Add --time for a short timing."
        )
    return "\n".join(lines)
