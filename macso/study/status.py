"""Reports a study's progress and the cost of the rest, as data and in words.

`macso plan` prints all of it. A start of the workflow and `macso check` print the headline.
"""

from collections import Counter
from pathlib import Path
from typing import Final, TypedDict

from macso.data.formats import ENCODER_WEIGHTS, Download
from macso.data.source import Source
from macso.runs import store
from macso.runs.run import Run
from macso.study.cost import Cost, rough_seconds
from macso.study.estimate import Estimate, estimate
from macso.study.progress import Progress
from macso.system.errors import last_error
from macso.system.files import read_json
from macso.system.phrases import counted, in_bytes, in_time, listed

STATES: Final = ("finished", "diverged", "partial", "failed", "damaged", "waiting")
MOST_CPU_SECONDS = 48 * 3600  # a study with more training than this needs GPUs


class RunProblem(TypedDict):
    """A run that diverged, failed, is damaged or is partly trained."""

    state: str
    folder: str
    cause: str
    log: str | None


class Summary(TypedDict):
    """What `macso plan --json` prints. Each of `STATES` counts the trainings in that state."""

    study: str
    trainings: int
    finished: int
    diverged: int
    partial: int
    failed: int
    damaged: int
    waiting: int
    other_code: int  # finished runs that differ from a needed run only in their code
    download_bytes: int
    estimate: Estimate
    runs: list[RunProblem]


def downloads_left(progress: Progress) -> dict[Path, Download]:
    """Return the files that must still be downloaded, by the paths that they will have."""
    wanted = [source.downloads for source in progress.sources if not source.is_prepared]
    return {path: file for files in wanted for path, file in files.items() if not path.exists()}


def _download_bytes(progress: Progress) -> int:
    return sum(file.size for file in downloads_left(progress).values())


def headline(progress: Progress) -> str:
    """Return one sentence on the trainings and downloads that a study still needs."""
    total = len(progress.trainings) + len(progress.undecided)
    size = _download_bytes(progress)
    downloads = f"{in_bytes(size)} of downloads" if size else "no downloads"
    paths = {*progress.weights, *(e.folder / ENCODER_WEIGHTS for e in progress.encodings)}
    if missing := sum(not path.exists() for path in paths):
        downloads += f", besides the weights of {counted(missing, 'pretrained network')}"
    trainings = counted(len(progress.left), "training")
    work = f"{trainings} (of {total:,})"
    if progress.predictions_left:
        work += f", {counted(progress.predictions_left, 'run')} of a predictor,"
    return f"Study {progress.plan.name} needs {work} and {downloads}."


def without_gpu(progress: Progress) -> str | None:
    """Return a warning for a machine that has no GPU, or None if the work left needs no GPU."""
    plan = progress.plan
    configured = [study.without_gpu for study in plan.parts.values() if study.without_gpu]
    if configured and progress.left:
        return configured[-1]
    seconds = sum(rough_seconds(run.spec, plan.source_at[run.data]) for run in progress.left)
    if seconds > MOST_CPU_SECONDS:
        return f"On one CPU core, this study would take roughly {in_time(seconds)}."
    return None


def preparation_failure(source: Source, study: Path) -> str:
    """Return why the study's last attempt to prepare a data set failed, or "" if it did not."""
    for step in (step for step in source.lineage() if not step.is_prepared):
        rule = "encode" if step.encoding else "prepare"
        if cause := last_error(study / "logs" / rule / f"{step.folder.name}.log"):
            return cause
    return ""


def _problem(run: Run, state: str) -> RunProblem:
    """Return why a run is in this state, and its log if it failed."""
    stored = read_json(run.folder / (store.FAILURE if state == "failed" else store.RECORD)) or {}
    epochs = run.spec.recipe.total_epochs
    causes = {
        "partial": f"{store.epochs_done(run.folder)} of {epochs} epochs are done",
        "damaged": "a file is cut short or missing, so it will be trained anew",
    }
    cause = causes.get(state) or stored.get("cause", "not recorded")
    return RunProblem(state=state, folder=str(run.folder), cause=cause, log=stored.get("log"))


def summary(progress: Progress, timings: dict[str, Cost]) -> Summary:
    """Return the state of a study's runs and an estimate of the rest, which may use ``timings``."""
    states = [(run, store.state(run.folder)) for run in progress.runs.values()]
    counts = Counter(state for run, state in states if not run.prediction)
    counts["waiting"] += len(progress.undecided)
    candidates = [(c, e.seeds) for e in progress.plan.experiments for c in e.candidates]
    other_code = {
        c.run(seed).newest_with_other_code() for c, seeds in candidates for seed in range(seeds)
    }
    return Summary(
        study=progress.plan.name,
        trainings=counts.total(),
        **{state: counts[state] for state in STATES},  # type: ignore[typeddict-item]
        other_code=len(other_code - {None}),
        download_bytes=_download_bytes(progress),
        estimate=estimate(progress, timings),
        runs=[_problem(run, s) for run, s in states if s not in ("finished", "waiting")],
    )


def _estimate_in_words(rest: Estimate) -> list[str]:
    """Return the lines that give an estimate and what it rests on."""
    stages = {
        "training": rest["training_seconds"],
        "evaluation": rest["evaluation_seconds"],
        "shifted sets": rest["shift_seconds"],
    }
    times = [f"{in_time(seconds)} for {stage}" for stage, seconds in stages.items() if seconds]
    sentence = (
        f"One job at a time, {counted(rest['trainings'], 'training')} and the scoring would "
        f"take about {in_time(rest['seconds'])} ({listed(times)}) and {in_bytes(rest['bytes'])}"
        ", not counting start-up and the data." + (" This rests on:" if rest["basis"] else "")
    )
    return [sentence, *(f"    {basis}" for basis in rest["basis"])]


def describe(progress: Progress, status: Summary) -> str:
    """Return the text that `macso plan` prints for the result of `summary`."""
    plan = progress.plan
    lines = [headline(progress), *(f"{status[s]:>8,} {s}" for s in STATES if status[s])]
    for run in status["runs"]:
        lines += [f"{run['state']}: {run['folder']}", f"    {run['cause']}"]
        lines += [f"    log: {run['log']}"] if run["log"] else []
    for dataset, source in {e.dataset: e.source for e in plan.experiments}.items():
        if cause := preparation_failure(source, plan.folder):
            lines += [f"failed: the data of {dataset} could not be read", f"    {cause}"]
    if count := status["other_code"]:
        action = "`reuse: true` is set" if plan.top.reuse else "set `reuse: true` to use them"
        lines.append(f"Finished runs that differ only in their code: {count:,} ({action}).")
    if status["estimate"]["seconds"]:
        lines += _estimate_in_words(status["estimate"])
    if unknown := len(progress.left) - status["estimate"]["trainings"]:
        lines.append(
            f"No estimate for {counted(unknown, 'training')}: no similar run has finished. "
            "Add --time for a short timing."
        )
    return "\n".join(lines)
