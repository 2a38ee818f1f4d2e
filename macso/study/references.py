"""Adds the reference models of scikit-learn to a study on tables or on feature vectors."""

from collections.abc import Iterator
from dataclasses import replace

from macso.data.source import Source
from macso.runs import store
from macso.runs.identity import Code
from macso.runs.run import Run, readable
from macso.runs.spec import Part, Recipe, RunSpec
from macso.study.experiment import Candidate, Experiment
from macso.study.survey import FEATURES
from macso.summary.outline import CONSTANT
from macso.system.files import digest

MODELS = "macso.references.models"
# Each reference's name in the CSV files, with its function in `MODELS` and its title.
REFERENCES = {
    CONSTANT: ("constant", "A constant guess"),
    "sklearn-logistic": ("logistic", "Logistic regression"),
    "sklearn-boosting": ("boosting", "Boosted trees"),
}
LOG_LOSS = Part("sklearn.metrics:log_loss")


def has_vectors(source: Source) -> bool:
    """Return whether a data set's rows are a table's or feature vectors, and no images or words."""
    is_features = str(source.origins[0].decoding_variant).startswith(FEATURES)
    return not source.is_tokenized and bool(source.table or source.encoding or is_features)


def _run(function: str, like: Run, recipe: Recipe, source: Source) -> Run:
    """Return a reference's run of seed 0, which is stored beside the run ``like``."""
    # Only the settings that decide the splits count, so that a new learning rate refits nothing.
    splits = {
        name: getattr(recipe, name) for name in ("train_size", "val_share", "imbalance", "folds")
    }
    spec = RunSpec(Part(f"{MODELS}:{function}"), Recipe(epochs=1, **splits), LOG_LOSS)
    code = Code(("macso.references.run", MODELS), decoding=source.decoding)
    parent = like.parent.parents[1] / readable(f"{source.origins[0].format}-sklearn") / function
    name = digest(source.name, spec.as_named())
    return Run(spec, code, source.folder, None, parent, name, code.name())


def references_beside(experiment: Experiment, recipe: Recipe) -> Iterator[Experiment]:
    """Yield the references on an experiment's data and seeds. ``recipe`` is the data set's own.

    If the data is gone, a reference that has not been fitted is left out. The study's stored
    results can then still be reported.
    """
    source = experiment.source
    for name, (function, _) in REFERENCES.items() if has_vectors(source) else ():
        run = _run(function, experiment.first_runs[0], recipe, source)
        is_gone = any(origin.path and not origin.path.exists() for origin in source.raw.origins)
        if is_gone and not all(store.finished(run.at(s).folder) for s in range(experiment.seeds)):
            continue
        yield replace(
            experiment,
            method=name,
            reference=True,
            candidates=(Candidate(run, "", []),),
            search_seeds=experiment.seeds,
            members=1,
            resources=experiment.resources.model_copy(update={"gpu": 0}),
        )
