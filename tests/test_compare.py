"""Tests `macso compare`, and the recommendation and findings that open a report."""

import html
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from macso.evaluation.stored import Scoring
from macso.report.answer import answer
from macso.stages.compare import compare_folder
from macso.summary.results import Results
from macso.system.errors import UserError
from macso.verdicts.recommendation import recommend

ROWS = 3000


def save(root, method, make, seeds=range(4), val=True):
    """Save a method's predictions. ``make`` turns calibrated logits and noise into its logits."""
    for seed in seeds:
        (folder := root / method / f"seed_{seed}").mkdir(parents=True)
        for number, split in enumerate(["test", "val"] if val else ["test"]):
            rng = np.random.default_rng(number)
            logits = 2 * rng.normal(size=(ROWS, 3))
            labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
            method_rng = np.random.default_rng([seed, number, *method.encode()])
            noise = method_rng.normal(size=logits.shape)
            predicted = make(logits + 0.05 * noise, noise)
            np.savez(folder / f"{split}.npz", logits=predicted, labels=labels)


def sharp(z, _):
    """Return overconfident logits that a temperature can calibrate."""
    return 3 * z


def bent(z, _):
    """Return logits that no temperature can calibrate."""
    return z**3


def compared(root, baseline=None):
    """Run `macso compare` on a folder, and return findings.txt as one line."""
    with pytest.MonkeyPatch.context() as patch:  # drawing takes most of the time
        patch.setattr("macso.report.outputs.figures_of", lambda _: [])
        compare_folder(root, root / "out", baseline, Scoring(15, ()))
    return " ".join((root / "out/findings.txt").read_text().split())


def test_a_method_that_scaling_matches_is_not_the_answer(tmp_path):
    save(tmp_path, "nll", sharp), save(tmp_path, "calm", lambda z, _: z)
    said = compared(tmp_path)
    assert "No method is shown to be better calibrated than nll with temperature scaling" in said
    assert "scaling lowers its calibration error" in said and "Use nll with temperature" in said
    rows = pd.read_csv(tmp_path / "out/comparisons.csv").query("method == 'calm'")
    verdicts = rows.set_index(["metric", "calibrator", "baseline_calibrator"]).verdict
    assert verdicts["ece", "none", "none"] == "better"
    assert verdicts["brier", "temperature", "temperature"] == "equivalent"


def test_a_winner_is_named_with_its_gain_and_its_cost(tmp_path):
    save(tmp_path, "nll", bent), save(tmp_path, "calm", lambda z, _: z)
    said = compared(tmp_path)
    scores = pd.read_csv(tmp_path / "out/tables/overview.csv", index_col="Method")
    assert "is better calibrated than nll with temperature scaling" in said and "Use calm" in said
    assert f"against {scores['ECE (%) scaled']['nll']:.2f}% (95% interval" in said
    assert re.search(r"accuracy: [+−]0\.\d\d points", said)
    assert "by calm (in NLL, Brier, SCE" in said


def test_a_winner_that_loses_elsewhere_is_no_plain_advice(tmp_path):
    save(tmp_path, "nll", bent), save(tmp_path, "noisy", lambda z, noise: z + 1.5 * noise)
    said = compared(tmp_path)
    assert "Use nll with temperature scaling, unless ECE matters most" in said
    assert "worse: in accuracy" in said


def test_one_seed_without_validation_gives_intervals_over_rows(tmp_path):
    for method, make in (("old", sharp), ("new", bent)):
        save(tmp_path, method, make, seeds=[7], val=False)
    said = compared(tmp_path, "old")
    assert "leave out that another training would give another model" in said and "no val" in said
    row = pd.read_csv(tmp_path / "out/comparisons.csv").query("metric == 'brier'").iloc[0]
    files = [np.load(tmp_path / f"{method}/seed_7/test.npz") for method in ("new", "old")]
    probs = [np.exp(z - z.max(1, keepdims=True)) for z in (file["logits"] for file in files)]
    errors = [np.square(p / p.sum(1, keepdims=True) - np.eye(3)[files[0]["labels"]]) for p in probs]
    gaps = (errors[0] - errors[1]).sum(1)
    assert (row.verdict, row.difference) == ("unresolved", pytest.approx(gaps.mean()))
    assert row.high - row.low == pytest.approx(2 * 1.98 * gaps.std() / ROWS**0.5, rel=0.2)


def changed(path, **changes):
    """Rewrite an .npz file, with a function applied to each named array."""
    stored = dict(np.load(path))
    np.savez(path, **stored | {key: change(stored.get(key)) for key, change in changes.items()})


def with_other_ids(root):
    changed(root / "nll/seed_0/test.npz", ids=lambda _: np.arange(ROWS))
    changed(root / "b/seed_1/test.npz", ids=lambda _: np.arange(ROWS) + 1)


FAULTS = {
    "same test rows: their labels differ": lambda r: changed(
        r / "b/seed_1/test.npz", labels=np.flip
    ),
    "their rows' ids differ": with_other_ids,
    "has no val file": lambda r: (r / "b/seed_1/val.npz").unlink(),
    "has no test predictions": lambda r: (r / "b/seed_1/test.npz").unlink(),
    "not two seeds": lambda r: shutil.copytree(r / "b/seed_1", r / "b/seed_2"),
    "name the same seed": lambda r: shutil.copytree(r / "b/seed_1", r / "b/run01"),
    "share no seed": lambda r: [(r / f"b/seed_{n}").rename(r / f"b/seed_4{n}") for n in (0, 1)],
    "holds the test predictions": lambda r: shutil.copy(
        r / "b/seed_1/test.npz", r / "b/seed_1/val.npz"
    ),
    "two or more methods": lambda r: shutil.rmtree(r / "b"),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_folder_that_cannot_be_compared_says_why(tmp_path, cause):
    save(tmp_path, "nll", sharp, range(2)), save(tmp_path, "b", bent, range(2))
    FAULTS[cause](tmp_path)
    with pytest.raises(UserError, match=cause):
        compared(tmp_path)


@pytest.mark.slow
def test_a_studys_own_predictions_give_its_verdicts(project):
    recipe = {"epochs": 12, "val_share": 0.3, "batch_size": 16}
    project.configure({"seeds": 4}, recipe, methods={"mine": {"penalty": {"beta": [1, 9]}}}).run()
    for (_, method, _), selection in project.progress().selections.items():
        for run in selection.runs:
            (folder := Path("toy", method, str(run.spec.seed))).mkdir(parents=True)
            shutil.copy(run.folder / "predictions.npz", folder)
    output = project.macso("compare", "toy", "--out", "out")
    assert output.splitlines()[-1] == f"Report: {project.folder}/out/report.html"
    for name in ("comparisons.csv", "metrics.csv"):
        assert Path("out", name).read_text() == Path("results/tiny", name).read_text()
    assert "<img" in html.unescape(Path("out/report.html").read_text())


def test_names_of_digits_stay_names(tmp_path):
    save(tmp_path / "2024", "007", sharp, [0]), save(tmp_path / "2024", "1", bent, [0])
    assert "learnt nothing" not in compared(tmp_path / "2024")
    rows = pd.read_csv(tmp_path / "2024/out/comparisons.csv", dtype=str)
    assert set(rows.baseline) == {"007"}


def test_identical_predictions_are_equivalent(tmp_path):
    save(tmp_path, "nll", sharp)
    shutil.copytree(tmp_path / "nll", tmp_path / "same")
    for path in tmp_path.glob("*/*/test.npz"):
        changed(path, logits=lambda z: z[:60], labels=lambda y: y[:60])
    assert "equivalent: same" in compared(tmp_path)
    rows = pd.read_csv(tmp_path / "out/comparisons.csv").query("calibrator == baseline_calibrator")
    assert set(rows.verdict) == {"equivalent"}
    assert set(rows.reason) == {"the predictions are identical"}


@pytest.fixture(scope="module")
def winner_folder(tmp_path_factory):
    """Return the report folder of a comparison in which the method "calm&co" wins by far."""
    root = tmp_path_factory.mktemp("compared") / "toy"
    save(root, "nll", bent), save(root, "calm&co", lambda z, _: z)
    compared(root)
    return root / "out"


def words(results):
    """Return the HTML of the findings as one line."""
    return " ".join(answer(results, "toy").split())


def test_a_real_gain_within_the_margin_is_no_reason_to_change(winner_folder):
    """The verdicts are those of a large gain, and then the margin is widened to just above it."""
    results = Results(winner_folder)
    assert recommend(results, "toy").action == "switch" and "Use calm" in words(results)
    results.comparisons["margin"] = 1.01 * results.comparisons.difference.abs()
    found, said = recommend(results, "toy"), words(results)
    assert (found.action, found.choice, found.small_gain.win.metric) == ("keep", None, "ece")
    assert "Use nll with temperature scaling, which needs no other" in said
    assert "better calibrated" not in said and "is real but small" in said


def test_a_name_is_escaped_only_on_the_page(winner_folder):
    assert "Use calm&co" in (winner_folder / "findings.txt").read_text()
    page = (winner_folder / "report.html").read_text(encoding="utf-8")
    assert "Use calm&amp;co" in page and "calm&co" not in page


@pytest.mark.parametrize(
    ("seeds", "needed", "realistic"), [(4, 50, True), (4, 51, False), (80, 80, True)]
)
def test_more_than_50_seeds_are_never_advised(winner_folder, seeds, needed, realistic):
    """The study that already has 80 seeds needs only more test data, which is still advised."""
    results = Results(winner_folder)
    results.comparisons = results.comparisons.assign(
        verdict="unresolved", reason="REMEDY", seeds=seeds, seeds_needed=needed, test_data_factor=2
    )
    said = words(results)
    assert ("REMEDY" in said) == realistic
    assert ("More seeds would not realistically settle ECE for calm" in said) != realistic
