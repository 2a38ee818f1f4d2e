"""All that decides a run's weights, apart from code."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Part:
    """A network, loss, algorithm or average: ``module:name`` of its builder, and its settings."""

    target: str
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def module(self) -> str:
        return self.target.partition(":")[0]

    @property
    def built_in(self) -> bool:
        return self.target.startswith("macso.")


@dataclass(frozen=True)
class Recipe:
    epochs: int = 30
    batch_size: int = 64
    optimizer: str = "sgd"
    lr: float = 0.05
    momentum: float = 0.9
    weight_decay: float = 5e-4
    schedule: str = "step"
    milestones: tuple[int, ...] = ()
    decay: float = 0.1
    precision: str = "float32"
    crop: int = 0
    flip: bool = False
    turn: bool = False
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    train_size: int | None = None
    val_share: float = 0.1
    keep: str = "last"  # or the epoch of the best validation accuracy, nll or scaled-nll
    # None for off, since the hash ignores None.
    warmup: float | None = None  # epochs
    nesterov: bool | None = None
    clip: float | None = None  # the gradient's largest norm
    imbalance: float | None = None

    def as_named(self) -> dict[str, Any]:
        """Runs of format 1 that have no `keep` kept their most accurate epoch."""
        return asdict(self) | ({"keep": None} if self.keep == "accuracy" else {})


@dataclass(frozen=True)
class RunSpec:
    model: Part
    recipe: Recipe
    loss: Part
    penalty: Part | None = None
    beta: float | None = None
    pretrained: str | None = None  # the backbone whose weights it starts from
    seed: int = 0
    algorithm: Part | None = None
    average: Part | None = None
    member: int | None = None  # of an ensemble, from 1; its first member is the plain run

    @property
    def losses(self) -> list[Part]:
        """The task loss, and the penalty if there is one."""
        return [part for part in (self.loss, self.penalty) if part]

    @property
    def parts(self) -> list[Part]:
        return [part for part in (self.model, *self.losses, self.algorithm, self.average) if part]

    def as_named(self) -> dict[str, Any]:
        """What its hash is made of."""
        return asdict(self) | {"recipe": self.recipe.as_named()}
