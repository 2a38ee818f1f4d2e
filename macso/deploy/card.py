"""Writes the model card: the README.md that tells what an exported model is, and how good."""

from macso import __version__
from macso.data.prepared import InputKind
from macso.data.tables.schema import Schema
from macso.deploy.choice import Choice, scores_of
from macso.deploy.manifest import Manifest, OnnxInterface, Step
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
MOST_NAMES = 30  # longer lists of classes or methods are cut
USAGE = "    macso predict THIS_FOLDER INPUT --out predictions.csv\n"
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


def _shortened_list(names: list[str]) -> str:
    return listed([*names[:MOST_NAMES], "more"] if len(names) > MOST_NAMES else names)


def _describe_inputs(manifest: Manifest, kind: InputKind) -> str:
    if kind is InputKind.TABLES:
        return "a table with the columns that are listed below"
    if kind is InputKind.FEATURES:
        return f"vectors of {manifest.inputs.shape[0]} features"
    return kind.noun


def _columns_section(schema: Schema) -> str:
    caption = "A range is that of the training rows. A value far outside it gets a note."
    rows: list[Row] = [[name, kind] for name, kind in schema.describe()]
    return f"\n## Columns\n\n{markdown(Sheet(caption, ['Column', 'Read as'], rows))}"


def _describe_step(step: Step) -> str:
    """Return the sentence that explains a step in preparing the inputs of model.onnx."""
    name = step["step"]
    if name == "resize":
        sizes = (f"{key.replace('_', ' ')} {x}" for key, x in list(step.items())[2:])
        return f"Resize each image with Pillow's {step['interpolation']} filter: {listed(sizes)}."
    if name == "arrange_columns":
        return (
            f"Put the columns in this order: {', '.join(step['names'])}. A missing number is NaN, "
            "and 12% is 0.12. A category is its index in the column's `categories` in model.json, "
            "counted from 0 and whatever its letter case, or -1 if it is not there."
        )
    return STEPS[name].format(**step)


def _onnx_section(onnx: OnnxInterface) -> str:
    inputs = listed(f"{x.name} ({x.dtype}, {' × '.join(map(str, x.shape))})" for x in onnx.inputs)
    opening = (
        f"model.onnx (opset {onnx.opset}) takes {inputs}. It gives the calibrated "
        "probabilities, in the order of the classes above."
    )
    steps = (markdown_text(_describe_step(step)) for step in onnx.steps)
    numbered = "".join(f"{number}. {text}\n" for number, text in enumerate(steps, start=1))
    return f"\n## Preparing inputs for ONNX\n\n{markdown_text(opening)}\n\n{numbered}"


def warnings_of(progress: Progress, choice: Choice) -> list[str]:
    """Return the warnings that a user must read before shipping the model."""
    folders, scoring = [run.folder for run in choice.runs], progress.plan.scoring
    data, warnings = store.record_of(folders[0]).data, []
    scores = scores_of(choice.runs, scoring, "test", choice.calibrator)
    limits = scores_to_beat(data.counts["train"], data.counts["test"])
    if all(scores[metric] >= limit for metric, limit in limits.items()):
        warnings.append("This model has learnt nothing: it is no better than a constant guess.")
    # The stored warnings may come from another calibrator, so the chosen calibrator is refitted.
    if choice.calibrator != RAW and scoring.of(*folders).warnings:
        val, _ = predictions(*folders)
        _, messages = fit([choice.calibrator], val.logits, val.labels)
        warnings += [f"{text[0].upper()}{text[1:]}." for text in messages]
    return warnings + data.notes


def _scores_table(progress: Progress, choice: Choice, test_rows: int) -> str:
    """Return a table of the test scores of this model and of all seeds, calibrated and raw."""
    scoring, groups = progress.plan.scoring, {"this model": [choice.runs]}
    if len(all_seeds := progress.selections[choice.experiment.key].finished()) != 1:
        groups["all seeds"] = all_seeds
    rows: list[Row] = []
    for calibrator in dict.fromkeys((choice.calibrator, RAW)):
        for title, seeds in groups.items():
            scores = [scores_of(runs, scoring, "test", calibrator) for runs in seeds]
            cells = [Number.of([s[name] for s in scores], METRICS[name].unit) for name in SHOWN]
            rows.append([with_calibrator(title, calibrator), *cells])
    caption = (
        f"Measured on {test_rows:,} test rows, which chose nothing. ± is the standard "
        "deviation over seeds. Calibration holds only for inputs like these."
    )
    return markdown(Sheet(caption, ["", *(METRICS[name].unit.heading for name in SHOWN)], rows))


def card(progress: Progress, choice: Choice, manifest: Manifest, kind: InputKind) -> str:
    """Return the text of the model card, in Markdown."""
    selection, spec = progress.selections[choice.experiment.key], choice.runs[0].spec
    data = store.record_of(choice.runs[0].folder).data
    settings, _ = selection.search.ranking[0]
    if choice.runs in selection.finished():  # a seed may have been trained with other settings
        settings = selection.search.otherwise.get(spec.seed, settings)
    method = progress.plan.title_of(choice.experiment.method)
    network = spec.model.target.rpartition(":")[2]
    if manifest.members > 1:
        network += f", as an ensemble of {manifest.members}"
    if manifest.encoder:
        network += f", on the frozen encoder {manifest.encoder}, whose licence applies"
    ranking = listed(f"{title} {score:.4f}" for title, score in choice.ranking[:MOST_NAMES])
    facts = [
        f"It takes {_describe_inputs(manifest, kind)}, and gives the probabilities of "
        f"{_shortened_list(manifest.class_names)}.",
        f"Method: {method} ({settings})." if settings else f"Method: {method}.",
        f"Network: {network}.",
        f"Trained on {data.rows('train'):,} rows with seed {spec.seed}, and calibrated on "
        f"{data.rows('val'):,} others, by macso {__version__}.",
        f"Mean validation NLL of the methods that were considered: {ranking}.",
        *warnings_of(progress, choice),
    ]
    text = f"# A classifier for {markdown_text(choice.experiment.dataset)}\n\n"
    text += "".join(f"- {markdown_text(fact)}\n" for fact in facts)
    text += f"\n{_scores_table(progress, choice, data.rows('test'))}\n{USAGE}"
    if manifest.inputs.table:
        text += _columns_section(manifest.inputs.table)
    if manifest.onnx:
        text += _onnx_section(manifest.onnx)
    return text
