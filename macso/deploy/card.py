"""An exported model's README.md."""

from typing import Any

from macso import __version__
from macso.deploy.choice import Choice, scores_of
from macso.deploy.manifest import Manifest
from macso.evaluation.calibrators import RAW, with_calibrator
from macso.evaluation.constant_baseline import scores_to_beat
from macso.evaluation.metrics import METRICS
from macso.evaluation.scores import fit
from macso.evaluation.stored import predictions
from macso.report.tables.formats import Number, Row, Sheet, markdown, markdown_text
from macso.runs import store
from macso.study.progress import Progress
from macso.system.phrases import listed

SHOWN = ("accuracy", "nll", "brier", "ece", "aurc")
MOST_NAMES = 30
STEPS = {
    "prepend": "Put '{text}' before each text.",
    "tokenize": "Encode the texts with {file}. It pads them, and keeps {max_tokens} tokens.",
    "look_up_words": "Split the lower-case text into words, and replace each by its place in {file}"
    ", counted from 1. Drop unknown words, keep the last 1,000, and pad with zeros in front.",
    "scale_to_8_bits": "Scale an image of more than 8 bits so that {black:g} is 0 and {white:g} is "
    "255, and clip it.",
    "turn_upright": "Turn each image upright, as its EXIF data says.",
    "put_on_white": "Put an image that has transparent parts on a white background.",
    "convert": "Convert each image to Pillow's mode {mode}.",
    "centre_crop": "Crop the centre to height {height} and width {width}.",
}


def _some(names: list[str]) -> str:
    return listed([*names[:MOST_NAMES], "more"] if len(names) > MOST_NAMES else names)


def _inputs(manifest: Manifest) -> str:
    inputs, schema = manifest.inputs, manifest.schema
    if schema and not schema.text:
        return "a table with the columns that are listed below"
    if inputs["dtype"] == "float32":
        return f"vectors of {inputs['shape'][0]} features"
    return "images" if inputs["dtype"] == "uint8" else "texts"


def _columns(manifest: Manifest) -> str:
    if not manifest.schema:
        return ""
    caption = "A range is that of the training rows. A value far outside it gets a note."
    rows: list[Row] = [[name, kind] for name, kind in manifest.schema.describe()]
    return f"\n## Columns\n\n{markdown(Sheet(caption, ['Column', 'Read as'], rows))}"


def _step(step: dict[str, Any], manifest: Manifest) -> str:
    """Put one of the steps of `describe_onnx` in words."""
    name = step["step"]
    if name == "resize":
        sizes = (f"{key.replace('_', ' ')} {x}" for key, x in list(step.items())[2:])
        return f"Resize each image with Pillow's {step['interpolation']} filter: {listed(sizes)}."
    if name == "arrange_columns" and manifest.schema:
        return (
            f"Put the columns in this order: {', '.join(step['names'])}. A missing number is NaN, "
            "and 12% is 0.12. A category is its index in the column's `categories` in model.json, "
            "counted from 0 and whatever its letter case, or -1 if it is not there."
        )
    return STEPS[name].format(**step)


def _onnx(manifest: Manifest) -> str:
    if not manifest.onnx:
        return ""
    inputs = listed(
        f"{one['name']} ({one['dtype']}, {' × '.join(map(str, one['shape']))})"
        for one in manifest.onnx["inputs"]
    )
    opening = (
        f"model.onnx (opset {manifest.onnx['opset']}) takes {inputs}. It gives the calibrated "
        "probabilities, in the order of the classes above."
    )
    steps = (markdown_text(_step(step, manifest)) for step in manifest.onnx["steps"])
    numbered = "".join(f"{number}. {text}\n" for number, text in enumerate(steps, start=1))
    return f"\n## Preparing inputs for ONNX\n\n{markdown_text(opening)}\n\n{numbered}"


def warnings_of(progress: Progress, choice: Choice) -> list[str]:
    """What whoever ships it must know."""
    record, scoring = store.record_of(choice.runs[0].folder), progress.plan.scoring
    scores, counts = (
        scores_of(choice.runs, scoring, "test", choice.calibrator),
        record.data.counts,
    )
    limits = scores_to_beat(counts["train"], counts["test"])
    folders, found = [run.folder for run in choice.runs], []
    if choice.calibrator != RAW and scoring.of(*folders).warnings:  # perhaps of another
        val, _ = predictions(*folders)
        _, warned = fit([choice.calibrator], val.logits, val.labels)
        found = [f"{text[0].upper()}{text[1:]}." for text in warned]
    if all(scores[metric] >= limit for metric, limit in limits.items()):
        found.insert(0, "This model has learnt nothing: it is no better than a constant guess.")
    return found + record.data.notes


def card(progress: Progress, choice: Choice, manifest: Manifest) -> str:
    scoring, experiment = progress.plan.scoring, choice.experiment
    selection, spec = progress.selections[experiment.key], choice.runs[0].spec
    rows: list[Row] = []
    groups = {"this model": [choice.runs], "all seeds": selection.finished()}
    if len(groups["all seeds"]) == 1:
        del groups["all seeds"]
    for calibrator in dict.fromkeys((choice.calibrator, RAW)):
        for title, seeds in groups.items():
            scores = [scores_of(runs, scoring, "test", calibrator) for runs in seeds]
            cells = [Number.of([s[name] for s in scores], METRICS[name].unit) for name in SHOWN]
            rows.append([with_calibrator(title, calibrator), *cells])
    counts = store.record_of(choice.runs[0].folder).data.counts
    caption = (
        f"Measured on {sum(counts['test']):,} test rows, which chose nothing. ± is the standard "
        "deviation over seeds. Calibration holds only for inputs like these."
    )
    ranking = listed(f"{title} {score:.4f}" for title, score in choice.ranking[:MOST_NAMES])
    settings = selection.search.ranking[0][0]
    if choice.runs in selection.finished():
        settings = selection.search.otherwise.get(spec.seed, settings)
    facts = [
        f"It takes {_inputs(manifest)}, and gives the probabilities of "
        f"{_some(manifest.class_names)}.",
        f"Method: {progress.plan.title_of(experiment.method)}"
        + (f" ({settings})." if settings else "."),
        f"Network: {spec.model.target.rpartition(':')[2]}"
        + (f", as an ensemble of {manifest.members}" if manifest.members > 1 else "")
        + (
            f", on the frozen encoder {manifest.encoder}, whose licence applies."
            if manifest.encoder
            else "."
        ),
        f"Trained on {sum(counts['train']):,} rows with seed {spec.seed}, and calibrated on "
        f"{sum(counts['val']):,} others, by macso {__version__}.",
        f"Mean validation NLL of the methods that were considered: {ranking}.",
        *warnings_of(progress, choice),
    ]
    table = markdown(Sheet(caption, ["", *(METRICS[name].unit.heading for name in SHOWN)], rows))
    usage = "    macso predict THIS_FOLDER INPUT --out predictions.csv\n"
    points = "".join(f"- {markdown_text(fact)}\n" for fact in facts)
    title = f"# A classifier for {markdown_text(experiment.dataset)}"
    return f"{title}\n\n{points}\n{table}\n{usage}{_columns(manifest)}{_onnx(manifest)}"
