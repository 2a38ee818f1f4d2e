"""The specification of a run: all that decides its weights, apart from its data and its code.

A study resolves the config into these records, and training reads them. A run's name is a hash of
their fields, so renaming a field makes every stored run train again.
"""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from macso.migrations.recipes import as_first_named

Optimizer = Literal["sgd", "adam", "adamw"]
Schedule = Literal["step", "cosine"]
Precision = Literal["float32", "bfloat16"]
KeptEpoch = Literal["last", "accuracy", "nll", "scaled-nll"]  # or the best by a validation score


@dataclass(frozen=True)
class Part:
    """A network, a loss, an algorithm or another part of a method, with its settings."""

    target: str  # the class or function that builds the part, as `module:Name`
    settings: dict[str, Any] = field(default_factory=dict)  # the builder's keyword arguments

    @property
    def module(self) -> str:
        return self.target.partition(":")[0]

    @property
    def built_in(self) -> bool:
        return self.target.startswith("macso.")


@dataclass(frozen=True)
class Recipe:
    """The hyperparameters of a training. docs/studies.md explains each of them.

    Training must not import pydantic, so `macso.config.datasets.Dataset` checks what users write.
    It takes its choices and defaults from here, and adds the bounds of the numbers.
    """

    epochs: int = 30
    batch_size: int = 64
    optimizer: Optimizer = "sgd"
    lr: float = 0.05
    momentum: float = 0.9
    weight_decay: float = 5e-4
    schedule: Schedule = "step"
    milestones: tuple[int, ...] = ()
    decay: float = 0.1
    precision: Precision = "float32"
    crop: int = 0
    flip: bool = False
    turn: bool = False
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    train_size: int | None = None
    val_share: float = 0.1
    keep: KeptEpoch = "last"
    # Below, None means "off". The hash ignores None, so such a field renames no stored run.
    warmup: float | None = None  # in epochs
    nesterov: bool | None = None
    clip: float | None = None  # the largest norm that the gradient may have
    imbalance: float | None = None
    folds: int | None = None
    patience: int | None = None  # the epochs without a better validation score that end a training
    dropout: float | None = None
    scaling: Literal["robust"] | None = None  # None scales a table by mean and standard deviation
    ramps: int | None = None  # the piecewise-linear inputs that each number of a table gets
    layer_decay: float | None = None  # each layer's learning rate is this share of the next layer's

    @property
    def networks(self) -> int:
        """Return the number of networks that a run trains, which is one for each fold."""
        return self.folds or 1

    @property
    def total_epochs(self) -> int:
        """Return the most epochs that a run trains, over all of its folds."""
        return self.epochs * self.networks

    def as_named(self) -> dict[str, Any]:
        """Return the recipe's values, in the form that is hashed into a run's name."""
        return as_first_named(asdict(self))


@dataclass(frozen=True)
class RunSpec:
    """One training: a network, a recipe, the parts of a method, and a seed."""

    model: Part
    recipe: Recipe
    loss: Part
    penalty: Part | None = None
    beta: float | None = None  # the weight of the penalty
    pretrained: str | None = None  # the backbone whose weights the network starts from
    seed: int = 0
    algorithm: Part | None = None
    average: Part | None = None
    member: int | None = None  # an ensemble's first member is the plain run; the others are 1, 2...
    predictor: Part | None = None  # acts after training, and so is not among the `parts`

    @property
    def is_reference(self) -> bool:
        """Return whether the run fits a model of scikit-learn, and no network."""
        return self.model.module.startswith("macso.references.")

    @property
    def losses(self) -> list[Part]:
        """Return the task loss, followed by the penalty if the run has a penalty."""
        return [] if self.is_reference else [part for part in (self.loss, self.penalty) if part]

    @property
    def parts(self) -> list[Part]:
        """Return the network, followed by every part of the method."""
        return [part for part in (self.model, *self.losses, self.algorithm, self.average) if part]

    def as_named(self) -> dict[str, Any]:
        """Return the specification's values, in the form that is hashed into a run's name."""
        return asdict(self) | {"recipe": self.recipe.as_named()}
