"""Writes the model card: the README.md that tells what an exported model is, and how good."""

from pathlib import Path

from macso import __version__
from macso.config.view_kinds import RISK_CAPTION
from macso.data.prepared import InputKind
from macso.data.tables.schema import Schema
from macso.deploy.choice import Choice
from macso.deploy.judgement import Judgement
from macso.deploy.manifest import FIGURE, Manifest, OnnxInterface, Step
from macso.deploy.sets import ShippedSets
from macso.evaluation.assessment import Assessment
from macso.evaluation.calibrators import RAW, calibrator_named, with_calibrator
from macso.evaluation.metrics import METRICS
from macso.evaluation.scores import value_of
from macso.report.tables.formats import Number, Row, Sheet, markdown, markdown_text
from macso.report.tables.risks import overall_sheet, subgroups_sheet
from macso.study.progress import Progress
from macso.system.phrases import listed
from macso.verdicts.shipping import Calibrated

SHOWN = ("accuracy", "nll", "brier", "ece", "aurc")
MOST_NAMES = 30  # longer lists of classes or methods are cut
USAGE = "    macso predict THIS_FOLDER INPUT --out predictions.csv\n"
DATES = (
    " A column of dates gives several of these columns. Let t be its time in days since 1970-01-01 "
    "00:00, as a 64-bit number with a fraction, and in UTC if it has a zone. A time of day alone "
    "is a fraction of a day. Compute each column by its formula, under `dates` in this step in "
    "model.json. A missing date gives NaN in all of them."
)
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
        dates = DATES if "dates" in step else ""
        return (
            f"Put the columns in this order: {', '.join(step['names'])}. A missing number is NaN, "
            "and 12% is 0.12. A category is its index in the column's `categories` in model.json, "
            "counted from 0 and whatever its letter case, or -1 if it is not there."
            f"{dates}"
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


def _scores_table(progress: Progress, choice: Choice) -> str:
    """Return a table of the test scores of this model and of all seeds, calibrated and raw."""
    bins, groups = progress.plan.scoring.bins, {"this model": [choice.runs]}
    if len(all_seeds := progress.selections[choice.experiment.key].finished()) != 1:
        groups["all seeds"] = all_seeds
    rows: list[Row] = []
    for calibrator in dict.fromkeys((choice.calibrator, RAW)):
        for title, seeds in groups.items():
            tests = (Calibrated.of([r.folder for r in runs], calibrator).test for runs in seeds)
            scores = [{name: value_of(name, test, bins) for name in SHOWN} for test in tests]
            cells = [Number.of([s[name] for s in scores], METRICS[name].unit) for name in SHOWN]
            rows.append([with_calibrator(title, calibrator), *cells])
    caption = (
        f"Measured on {choice.data.rows('test'):,} test rows, which chose nothing. ± is the "
        "standard deviation over seeds. Calibration holds only for inputs like these."
    )
    return markdown(Sheet(caption, ["", *(METRICS[name].unit.heading for name in SHOWN)], rows))


def _risks_section(assessment: Assessment, folder: Path) -> str:
    """Return the section on a model of two classes, and save its figure in the model's folder."""
    from macso.report.figures import risks, style  # Only this section needs matplotlib.

    named = {"this model": assessment}
    with style.styled():
        style.save(risks.risk_figure(named), folder / FIGURE)
    text = f"\n## As a risk model\n\n{markdown(overall_sheet(named))}"
    text += (
        f"\n![The calibration curve, the spread of the risks and the decision curve]({FIGURE})\n"
    )
    text += f"\n{markdown_text(RISK_CAPTION)}\n"
    return text + (f"\n{markdown(subgroups_sheet(assessment))}" if assessment.subgroups else "")


def _training_sentence(choice: Choice) -> str:
    data, spec = choice.data, choice.runs[0].spec
    calibrated_on = (
        "their out-of-fold predictions" if data.out_of_fold else f"{data.rows('val'):,} others"
    )
    return (
        f"Trained on {data.rows('train'):,} rows with seed {spec.seed}, and calibrated on "
        f"{calibrated_on}, by macso {__version__}."
    )


def _description(
    progress: Progress, choice: Choice, manifest: Manifest, kind: InputKind
) -> list[str]:
    """Return the sentences that say what the model is, and why it was chosen."""
    selection, spec = progress.selections[choice.experiment.key], choice.runs[0].spec
    settings, _ = selection.search.ranking[0]
    if choice.runs in selection.finished():  # a seed may have been trained with other settings
        settings = selection.search.otherwise.get(spec.seed, settings)
    method = progress.plan.title_of(choice.experiment.method) + (
        f" ({settings})" if settings else ""
    )
    network = spec.model.target.rpartition(":")[2]
    if spec.recipe.folds:
        network += f", averaged over {spec.recipe.folds} folds"
    if spec.predictor:
        network += f", with the predictor {spec.predictor.target.rpartition(':')[2]}"
    if manifest.members > 1:
        network += f", as an ensemble of {manifest.members}"
    if manifest.is_fine_tuned:
        network += f", fine-tuned from {manifest.encoder}, whose licence applies"
    elif manifest.encoder:
        network += f", on the frozen encoder {manifest.encoder}, whose licence applies"
    shipping, calibrator = choice.shipping, calibrator_named(choice.calibrator).title
    sentences = [
        f"It takes {_describe_inputs(manifest, kind)}, and gives the probabilities of "
        f"{_shortened_list(manifest.class_names)}.",
        f"Method: {method}. {shipping.why_method}".strip(),
        f"Network: {network}.",
        f"Calibrator: {calibrator}. {shipping.why_calibrator}".strip(),
        _training_sentence(choice),
    ]
    if shipping.ranking[1:]:
        ranking = listed(f"{label} {nll:.4f}" for label, nll in shipping.ranking[:MOST_NAMES])
        sentences.append(f"Mean validation NLL of the methods that were considered: {ranking}.")
    if manifest.threshold is not None and manifest.event is not None:
        event = manifest.class_names[manifest.event]
        sentences.append(f"It predicts '{event}' from a risk of {manifest.threshold:g}.")
    return sentences


def _bullets(sentences: list[str]) -> str:
    return "".join(f"- {markdown_text(sentence)}\n" for sentence in sentences)


def card(
    progress: Progress,
    choice: Choice,
    judgement: Judgement,
    manifest: Manifest,
    folder: Path,
    sets: ShippedSets | None = None,
) -> str:
    """Return the text of the model card in Markdown, and save any figure in the model's folder."""
    kind = manifest.as_prepared(folder).kind
    text = f"# A classifier for {markdown_text(choice.experiment.dataset)}\n\n"
    text += f"**Can I ship this?** {markdown_text(judgement.answer)}\n\n"
    text += _bullets(judgement.facts + judgement.warnings)
    if judgement.assessment:
        text += _risks_section(judgement.assessment, folder)
    text += f"\n## Test scores\n\n{_scores_table(progress, choice)}"
    if sets:
        text += f"\n## Conformal sets\n\n{_bullets(sets.sentences())}"
    text += f"\n## The model\n\n{_bullets(_description(progress, choice, manifest, kind))}\n{USAGE}"
    if manifest.inputs.table:
        text += _columns_section(manifest.inputs.table)
    if manifest.onnx:
        text += _onnx_section(manifest.onnx)
    return text
