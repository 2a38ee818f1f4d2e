"""The three reference models. Each function fits one, and returns its `Predictor`.

The inputs are stored rows: a number or NaN for each numeric column, and an index for each category.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from macso.data.prepared import Array

MOST_CATEGORIES = 255  # The trees take no more in one column, so the rarest are merged.
COMPONENTS = 64  # The trees would need many minutes for all of an encoder's features.

Predictor = Callable[[Array], Array]  # maps inputs to the logits of the training rows' classes


class Task(NamedTuple):
    """The rows of one fold. ``encoded`` says that an encoder made the features."""

    inputs: Array
    labels: Array
    val_inputs: Array
    val_labels: Array
    is_category: Array
    encoded: bool
    seed: int


def _logits(model: Any, inputs: Array) -> Array:
    """Return a model's logits. For two classes, scikit-learn gives only their difference."""
    values = model.decision_function(inputs)
    return np.column_stack([-values / 2, values / 2]) if values.ndim == 1 else values


def constant(task: Task) -> Predictor:
    """Predict the classes' shares of the training rows, whatever the input."""
    return DummyClassifier().fit(task.inputs, task.labels).predict_log_proba


def logistic(task: Task) -> Predictor:
    """Fit logistic regression to standardised numbers, flags of missing values and categories."""
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", dtype=np.float32)
    columns = [
        ("numbers", numbers, ~task.is_category),
        ("categories", categories, task.is_category),
    ]
    model = make_pipeline(ColumnTransformer(columns), LogisticRegression(max_iter=300))
    model.fit(task.inputs, task.labels)
    return lambda inputs: _logits(model, inputs)


def boosting(task: Task) -> Predictor:
    """Fit gradient-boosted trees. Like a network, they stop early by the validation rows."""
    is_category = np.sort(task.is_category)  # The transformer puts the categories last.
    categories = OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=MOST_CATEGORIES
    )
    numbers = "passthrough"
    if task.encoded and min(task.inputs.shape) > COMPONENTS:
        numbers, is_category = PCA(COMPONENTS, random_state=task.seed), np.zeros(COMPONENTS, bool)
    columns = [
        ("numbers", numbers, ~task.is_category),
        ("categories", categories, task.is_category),
    ]
    encoder = ColumnTransformer(columns).fit(task.inputs)
    # Without a little L2 regularisation, the trees' logits explode if a class is rare.
    model = HistGradientBoostingClassifier(
        l2_regularization=0.1,
        categorical_features=is_category,
        early_stopping=True,
        n_iter_no_change=5,
        random_state=task.seed,
    )
    held_out = {"X_val": encoder.transform(task.val_inputs), "y_val": task.val_labels}
    model.fit(encoder.transform(task.inputs), task.labels, **held_out)
    return lambda inputs: _logits(model, encoder.transform(inputs))
