"""Compares `macso fit` with ten lines of scikit-learn, on the tables that cut_tables.py writes.

    python benchmarks/tables.py TABLES [NAME ...]     log loss and time, for all or some tables
    python benchmarks/tables.py --scaling             time and memory, up to a million rows

A random 30% of each table is held out. Both sides get the other 70% as a CSV file. `macso fit`
keeps a fifth of that file to judge its model, so it learns from fewer rows than scikit-learn does.
`--same-rows` gives it a test file instead, so that both sides learn from the same rows.
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import macso

# The recipe was developed on these tables. The others were first run when it was fixed.
DEVELOPMENT = [
    *("letter", "optdigits", "segment", "contraceptive", "page-blocks"),
    *("abalone", "wine-red", "magic", "german", "mammographic"),
]
SCRIPT = """
import pickle
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier

table = pd.read_csv("train.csv")
labels = table.pop("label")
table = table.astype({name: "category" for name in table.select_dtypes(exclude="number")})
model = CalibratedClassifierCV(HistGradientBoostingClassifier(random_state=0)).fit(table, labels)
with open("script.pickle", "wb") as file:
    pickle.dump(model, file)
"""


def run(folder, *arguments):
    """Run Python in a folder. Return the seconds, and the peak memory of its largest process."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[:3]} failed in {folder}")
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def fit(folder, source="train.csv"):
    return run(folder, "-m", "macso", "fit", source, "--label", "label", "--out", "model")


def seconds_per_call(predict, rows):
    repeats = 30 if len(rows) == 1 else 2
    return min(timeit.repeat(lambda: predict(rows), number=1, repeat=repeats))


def other_references(inputs, labels):
    """Return logistic regression and boosted trees, both fitted with their default settings."""
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    logistic = make_pipeline(columns, LogisticRegression(max_iter=1000))
    models = logistic, HistGradientBoostingClassifier(random_state=0)
    return [model.fit(inputs, labels) for model in models]


def compare(path, folder, same_rows):
    """Return one table's figures."""
    table = pd.read_csv(path)
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    train, test = train_test_split(table, test_size=0.3, stratify=table.label, random_state=1)
    train.to_csv(folder / "train.csv", index=False)
    if same_rows:
        test.to_csv(folder / "test.csv", index=False)
        (own := folder / "study").mkdir()
    our_seconds, _ = fit(own, "..") if same_rows else fit(folder)
    their_seconds, _ = run(folder, "-c", SCRIPT)
    ours = macso.load((own if same_rows else folder) / "model")
    script = pickle.loads((folder / "script.pickle").read_bytes())
    inputs, labels = test.drop(columns="label"), test.label
    references = [script, *other_references(train.drop(columns="label"), train.label)]
    best = min(log_loss(labels, model.predict_proba(inputs)) for model in references)
    at_label = ours.predict_proba(inputs)[
        np.arange(len(test)), list(map(ours.classes.index, labels))
    ]
    figures = {"log loss": -np.log(at_label).mean(), "best reference": best}
    figures |= {
        "ratio": figures["log loss"] / best,
        "fit (s)": our_seconds,
        "script (s)": their_seconds,
    }
    for name, count in () if same_rows else (("1 row", 1), ("100,000 rows", 100_000)):
        rows = inputs.sample(count, replace=True, random_state=0)
        theirs, our = (seconds_per_call(model.predict_proba, rows) for model in (script, ours))
        figures[f"faster, {name}"] = theirs / our
    return figures


def compare_all(paths, same_rows):
    """Print each table's figures, and their summary for each half of the tables."""
    found = {}
    for path in paths:
        with tempfile.TemporaryDirectory() as folder:
            found[path.stem] = compare(path, Path(folder), same_rows)
        print(path.stem, *(f"{x:.3f}" for x in found[path.stem].values()), file=sys.stderr)
    table = pd.DataFrame(found).T
    print(table.round(3).to_string())
    developed = table.index.isin(DEVELOPMENT)
    for name, part in (
        ("development", table[developed]),
        ("other", table[~developed]),
        ("all", table),
    ):
        if len(part):
            print(
                f"{len(part)} {name} tables: log loss {np.exp(np.log(part.ratio).mean()):.3f} of "
                f"the best reference's, at worst {part.ratio.max():.3f}; "
                f"{part['fit (s)'].sum() / part['script (s)'].sum():.2f} times the script's time"
            )


def scaling():
    """Print the time and memory of both sides on made-up tables of 20 numbers and a category."""
    rng = np.random.default_rng(0)
    for rows in (10_000, 100_000, 1_000_000):
        x = rng.normal(size=(rows, 20)).round(4)
        table = pd.DataFrame(x).add_prefix("x").assign(town=rng.choice(list("abcdefgh"), rows))
        logits = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + (table.town == "a") - 2
        with tempfile.TemporaryDirectory() as folder:
            table.assign(label=rng.logistic(size=rows) < logits).to_csv(
                Path(folder, "train.csv"), index=False
            )
            ours, theirs = fit(folder), run(folder, "-c", SCRIPT)
        print(f"{rows:,} rows: macso {ours[0]:.1f} s and {ours[1]:.0f} MB, ", end="")
        print(f"the script {theirs[0]:.1f} s and {theirs[1]:.0f} MB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tables", type=Path, nargs="?")
    parser.add_argument("names", nargs="*", default=["*"])
    parser.add_argument("--same-rows", action="store_true")
    parser.add_argument("--scaling", action="store_true")
    given = parser.parse_args()
    warnings.simplefilter(
        "ignore"
    )  # The held-out rows have a few values outside the training range.
    if given.scaling:
        scaling()
    else:
        paths = [path for name in given.names for path in sorted(given.tables.glob(f"{name}.csv"))]
        compare_all(paths, given.same_rows)
