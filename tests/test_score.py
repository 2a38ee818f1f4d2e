"""`macso score`, on files as people save them."""

import json
import sys

import numpy as np
import pytest
from studies import output_of
from test_calibrator_choice import risks
from typer.testing import CliRunner

from macso.cli import app
from macso.evaluation.scores import score_split
from macso.evaluation.stored import Scoring
from macso.metrics import ece, softmax
from macso.posthoc import TemperatureScaling
from macso.predictions.base import Predictions
from macso.report.score_text import describe
from macso.system.errors import UserError


def score_file(file, val, plot, scoring, save=None):
    """Return what `macso score --json` prints."""
    options = {"--val": val, "--plot": plot, "--save": save, "--bins": scoring.bins}
    options["--calibrators"] = ",".join(scoring.calibrators)
    arguments = ["score", str(file), "--json", *(f"{k}={x}" for k, x in options.items() if x)]
    return json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)


CLEAN = "label,prob_cat,prob_dog\ncat,0.95,0.05\ndog,1.0,0.0\ndog,0.25,0.75\n"
SAME = {
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "quoted commas": 'label,prob_cat,prob_dog\ncat,"0,95","0,05"\ndog,1,0\ndog,"0,25","0,75"',
    "an index column": ",label,prob_cat,prob_dog\n0,cat,.95,.05\n1,dog,1,0\n2,dog,.25,.75",
    "upper case and spaces": CLEAN.upper().replace(",", " , "),
    "a title and blank rows": 'My "label", run 3\n\n' + CLEAN.replace("\n", "\n,,\n\n"),
    "another order": "prob_dog,id,prob_cat,label\n.05,a,.95,Cat\n0,b,1,dog\n.75,c,.25,dog",
    "one column": "label,prob_dog\ncat,.05\ndog,0\ndog,.75",
    "numbered classes": "label,prob_1,prob_0\n0.0,.05,.95\n1.0,0,1\n1.0,.75,.25",
    "true and false": "label,prob\nFalse,.05\nTrue,0\nTrue,.75",
    "other names": CLEAN.replace("label", "y_true").replace("prob_", "proba_"),
    "plural and dots": CLEAN.replace("label", "Labels").replace("prob_", "prob."),
    "no separator": "target,prob0,prob1,problem\n0,.95,.05,a\n1,1,0,b\n1,.25,.75,c",
    "brackets": CLEAN.replace("prob_cat", "Probability (cat)").replace("prob_dog", "prob[dog]"),
    "one-hot": "label_cat,label_dog,prob_cat,prob_dog\n1,0,.95,.05\n0,1,1,0\nFalse,True,.25,.75",
    "its prediction": "true label,pred,y,prob_dog\ncat,cat,7,.05\ndog,cat,8,0\ndog,dog,9,.75",
    "another threshold": "label,pred,prob\n0,1,.05\n1,0,0\n1,1,.75",
    "more columns": "label,prob_0,prob_1,prob_true,correct\n0,.95,.05,.95,yes\n1,1,0,0,no\n"
    "1,.25,.75,.75,yes",
    "rounded beyond": CLEAN.replace("1.0,0.0", "1.00001,-0.00001"),
    "logits": f"label,logit_0,logit_1\n0,{np.log(19)},0\n1,0,-inf\n1,0,{np.log(3)}",
}
WRONG = {
    "found no header": CLEAN.replace("prob_", "score_"),
    "line 3: prob_cat is 'n/a', not a number": CLEAN.replace("1.0", "n/a"),
    "line 4: prob_dog is empty": CLEAN.replace("0.75", ""),
    "line 2: the label '0' is none of the classes cat, dog": CLEAN.replace("cat,0", "0,0"),
    "the label '2' is none of the classes 0, 1": "label,prob\n1,.1\n2,.2",
    "the label 'emu' is none of the classes": "label,prob_dog\ncat,.1\ncat,.2\ndog,1\nemu,0",
    "unclear which": "label,prob_0,prob_1,logit\n0,.9,.1,3",
    "the label '1' is none": "label,prob_pos\n1,.9",
    "occurs twice": CLEAN.replace("prob_dog", "PROB_cat"),
    "separate the columns by semicolons": CLEAN.replace(".", ","),
    "negative value; are they logits": CLEAN.replace("0.25", "-0.25"),
    "sums to 100": "label,prob_0,prob_1\n0,95,5",
    "not the most probable one. If it is the top": "label,pred,prob\n0,0,.9\n1,1,.8\n1,0,.6",
    "not the most probable": "label,pred,prob_0,prob_1,prob_2\n0,2,.8,.1,.1",
    "is not the most probable": "label,correct,prob\n0,1,.9\n1,1,.8",
    "no probability is below 0.5": "label,prob\n" + "0,.9\n1,.8\n" * 20,
    "If prob is the top class's": "label,pred,prob\n3,3,.9\n5,2,.7",
    "Rename them": CLEAN.replace("prob_", "logit_"),
    "look like probabilities": "label,logit\n" + "0,.1\n1,.8\n" * 20,
    "percentages": "label,prob\n1,95",
    "which of the columns label, true_label": "label,true_label,prob\n1,0,.9",
    "need the labels and the predicted": "label,confidence\n1,.9",
    "a confidence is 90": "label,pred,confidence\n1,1,90",
    "look like class 1's": "label,pred,confidence\n" + "0,0,.1\n1,1,.8\n" * 20,
    "must be one-hot": "label_0,label_1,prob\n1,1,.9",
    "which of the columns actual, label": "actual,label,prob\n1,0,.1",
    "'norm' labels no row": "label,logit_0,logit_1,logit_norm\n0,3,-1,3.2",
    "so these look like class 1's": "label,predicted,confidence\n" + "0,0,.1\n1,0,.2\n" * 9,
    "spelt in two ways": "label,pred,confidence\n" + "cat,0,.9\n" * 10,
    "count from 0 and from 1": "label,pred,confidence\n" + "1,0,.9\n2,1,.9\n3,2,.9\n" * 10,
    "'-100' marks rows": "label,pred,confidence\n0,0,.9\n1,1,.9\n-100,1,.9",
    "true class's probability is not enough": "label,prob_true\n0,.9\n1,.8",
    "no rows": "label,prob\n\n",
    "not UTF-8": CLEAN.encode("utf-16").decode("latin-1"),
}


def scored(tmp_path, text):
    (tmp_path / "mine.csv").write_bytes(text.encode())
    return score_file(tmp_path / "mine.csv", None, None, Scoring(10, ()))


@pytest.mark.parametrize("form", SAME)
def test_the_form_of_a_file_does_not_matter(tmp_path, form):
    found = scored(tmp_path, SAME[form])
    assert (found["accuracy"], found["ece"]) == pytest.approx((2 / 3, (0.95 + 0.25) / 3))
    assert "probability is 0" in found["notes"][0]


@pytest.mark.parametrize("cause", WRONG)
def test_a_wrong_file_is_explained(tmp_path, cause):
    with pytest.raises(UserError, match=f"mine.csv: .*{cause}"):
        scored(tmp_path, WRONG[cause])


@pytest.mark.parametrize(
    "text",
    [
        "true_label,pred_label,confidence\n3,3,0.9\n5,2,0.7",
        "Correct;Max prob\nTRUE;0,9\nFALSE;0,7",
    ],
)
def test_the_top_confidence_alone_gives_the_top_label_metrics(tmp_path, text):
    found = scored(tmp_path, text)
    assert (found["accuracy"], found["ece"]) == pytest.approx((0.5, (0.1 + 0.7) / 2))
    assert "nll" not in found and "NLL" not in describe(found, Scoring(15, ())).splitlines()[2]
    # Each bin has one row, which is off by 1 - c with the chance c, and else by c.
    assert found["ece_floor"] == pytest.approx(0.9 * 0.1 + 0.7 * 0.3, abs=0.03)


def test_a_probability_just_above_1(tmp_path):
    assert scored(tmp_path, "label,prob\n1,1.00001\n0,0.2")["ece"] == pytest.approx(0.1)


def test_scores_from_logits_are_exact(tmp_path):
    np.savez(path := tmp_path / "mine.npz", logits=[[0, 1000], [0, 1]], labels=[0, 1])
    found = score_file(path, None, None, Scoring(15, ()))
    assert found["nll"] == pytest.approx(500.157, abs=1e-3) and not found["notes"]
    fitted = {"temperature": {"temperature": 0.5}}
    rows = score_split("test", Predictions.of_logits([[0, 1000], [0, 1]], [0, 1]), fitted, 15)
    assert [row.values["nll"] for row in rows] == pytest.approx([500.157, 1000.063], abs=1e-3)


def test_arrays_as_people_name_them(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "mine.npz"
    z, other, y = *(3 * rng.normal(size=(2, 40, 3))), rng.integers(0, 3, 40)
    p, expected = softmax(z), ece(softmax(z), y)
    for arrays in (
        {"y_true": y, "y_proba": p, "y_pred": p.argmax(1)},
        {"Logits": z, "targets": np.eye(3)[y]},
        {"confidence": p.max(1), "preds": p.argmax(1), "labels": y},
        {"logits": z, "labels": y, "val_logits": other, "val_labels": y},
        {"test_logits": z, "test_labels": y, "val_logits": other, "val_labels": y},
    ):
        np.savez(path, **arrays)
        assert score_file(path, None, None, Scoring(15, ()))["ece"] == pytest.approx(expected)
    assert (
        score_file(path, path, None, Scoring(15, ()))["temperature"]
        == TemperatureScaling().fit(other, y).temperature
    )


@pytest.mark.parametrize("name", ["mine.npy", "mine.pt"])
def test_a_file_without_names_gets_the_line_that_converts_it(tmp_path, name):
    (tmp_path / name).touch()
    with pytest.raises(UserError, match=rf"np.savez\('test.npz', logits=\w+.load\('.*{name}'\)"):
        score_file(tmp_path / name, None, None, Scoring(15, ()))


def test_npz_names_say_what_the_numbers_are(tmp_path):
    path, values = tmp_path / "mine.npz", [[0.9, 0.1], [0.9, 0.1]]
    np.savez(path, labels=[0, 0], logits=values)
    with pytest.raises(UserError, match="Rename them to `probs`"):
        score_file(path, None, None, Scoring(15, ()))
    with pytest.warns(UserWarning, match="look like probabilities"):
        TemperatureScaling().predict_proba(values)
    for name, numbers in (("probs", values), ("logits", np.log(values))):
        np.savez(path, labels=[0, 0], **{name: numbers})
        assert score_file(path, None, None, Scoring(15, ()))["ece"] == pytest.approx(0.1)
    with pytest.raises(UserError, match="holds the test predictions"):
        score_file(path, path, None, Scoring(15, ()))
    np.savez(path, labels=[0, 0], scores=values)
    output = output_of([sys.executable, "-m", "macso", "score", path], fails=True)
    assert output.startswith(
        f"Error: {path}: expected `logits` or `probs`, and `labels`, but found"
    )


def test_a_rounded_zero_does_not_decide_the_temperature(tmp_path):
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(1000, 3))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    logits[0], labels[0] = [3, 0, -3], 2
    np.savez(tmp_path / "test.npz", logits=logits, labels=labels)
    np.savez(tmp_path / "val.npz", probs=softmax(2 * logits).round(4), labels=labels)
    found = score_file(tmp_path / "test.npz", tmp_path / "val.npz", None, Scoring(15, ()))
    assert found["temperature"] == pytest.approx(2, rel=0.12) and "val.npz" in found["notes"][0]


def test_real_predictions(real_data, tmp_path):
    def score(name, *options):
        command = [sys.executable, "-m", "macso", "score", real_data / "predictions" / name]
        return json.loads(output_of([*command, "--json", *options]))

    val = real_data / "predictions/cifar10-resnet50-val.npz"
    cifar = score("cifar10-resnet50-test.npz", "--val", val, "--plot", tmp_path / "diagram.png")
    assert cifar["temperature"] == pytest.approx(1.06258, abs=1e-5)
    assert (tmp_path / "diagram.png").read_bytes().startswith(b"\x89PNG")
    for found, expected in (
        (cifar, [0.9502, 0.015516, 0.004220, 0.175509, 0.080055]),
        (cifar["calibrated"]["temperature"], [0.9502, 0.009721, 0.004093, 0.173842, 0.079461]),
        (score("imdb-binary.npz"), [0.89576, 0.040377, 0.040053, 0.300577, 0.158957]),
    ):
        values = [found[name] for name in ("accuracy", "ece", "sce", "nll", "brier")]
        assert values == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["out.csv", "out.npz"])
def test_saved_predictions_score_as_the_calibrated_ones(tmp_path, name):
    rng, asked = np.random.default_rng(0), Scoring(15, ("temperature",))
    for split in ("val", "test"):
        logits = rng.normal(size=(200, 3))
        labels = (logits + rng.gumbel(size=(200, 3))).argmax(1)
        np.savez(tmp_path / split, logits=3 * logits, labels=labels)
    files = tmp_path / "test.npz", tmp_path / "val.npz"
    found = score_file(*files, None, asked, save=tmp_path / name)
    again = score_file(tmp_path / name, None, None, Scoring(15, ()))
    assert again["nll"] == pytest.approx(found["calibrated"]["temperature"]["nll"], abs=1e-6)
    assert again["nll"] < found["nll"] - 0.1
    with pytest.raises(UserError, match="would overwrite"):
        score_file(*files, None, asked, save=files[0])


def command(*arguments):
    return CliRunner().invoke(app, ["score", *map(str, arguments)], catch_exceptions=False).stdout


def test_saved_risks_have_the_right_base_rate(tmp_path):
    for seed, split in enumerate(("val", "test")):
        found = risks(3000, shift=2.4, seed=seed)
        np.savez(tmp_path / split, logits=found.logits, labels=found.labels)
    options = tmp_path / "test.npz", "--val", tmp_path / "val.npz", "--save", tmp_path / "out.npz"
    said = command(*options)
    assert "so its risks are too high" in said and "under bcts. It has the lowest" in said
    assert np.load(options[-1])["probs"][:, 1].mean() == pytest.approx(found.labels.mean(), rel=0.2)
    assert "under temperature. It is the" in command(*options, "--calibrators", "temperature")
    assert np.load(options[-1])["probs"][:, 1].mean() > 3 * found.labels.mean()


def test_two_classes_lead_with_the_scores_of_the_event(tmp_path):
    pairs = zip([0.05, *np.arange(1, 10) / 10], "nnynnynyyy", strict=True)
    rows = [f"{'yes' if y == 'y' else 'no'},{p}\n" for p, y in pairs]
    (path := tmp_path / "mine.csv").write_text("".join(["label,prob_yes\n", *rows]))
    view = json.loads(command(path, "--json"))["two_class"]
    found = [view[key]["value"] for key in ("auroc", "observed_to_expected", "intercept", "slope")]
    assert found == pytest.approx([0.84, 1.098901, 0.26478, 1.11759], abs=1e-5)
    other = json.loads(command(path, "--json", "--positive", "NO"))["two_class"]
    assert other["intercept"]["value"] == pytest.approx(-0.26478, abs=1e-5)
    assert command(path).startswith("The event 'yes' occurs in 5 of 10 rows.")
    # The validation file decides which class is the rarer one.
    (val := tmp_path / "val.csv").write_text("".join(["label,prob_yes\n", *rows[5:]]))
    assert command(path, "--val", val).startswith("The event 'no'")
    with pytest.raises(UserError, match="--positive: unknown class 'maybe'"):
        command(path, "--positive", "maybe")


def test_subgroups_of_three_classes(tmp_path):
    rows = ["a,North,.6,.2,.2\n"] * 9 + ["b,north ,.6,.2,.2\n"] * 3 + ["c,,.2,.2,.6\n"]
    (path := tmp_path / "mine.csv").write_text("".join(["y,site,prob_a,prob_b,prob_c\n", *rows]))
    found = json.loads(command(path, "--json", "--subgroups", "site"))["subgroups"]["site"]
    assert list(found) == ["North", "(missing)"] and found["North"]["accuracy"]["value"] == 0.75
    assert "site = (missing): There are no scores" in command(path, "--subgroups", "site")


def test_labels_that_were_guarded_for_spreadsheets_are_read(tmp_path):
    assert scored(tmp_path, "label,prob_+,prob_-\n'+,.9,.1\n'-,.6,.4")["accuracy"] == 0.5


def test_a_low_threshold_on_the_first_class_is_no_contradiction(tmp_path):
    text = "label,prediction,prob_died,prob_lived\ndied,died,.3,.7\nlived,lived,.1,.9"
    assert scored(tmp_path, text)["accuracy"] == 0.5
