"""All that decides a run's weights, apart from code."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Part:
    """A loss or a network: ``module:name`` of what builds it, and its keyword arguments."""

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


@dataclass(frozen=True)
class RunSpec:
    model: Part
    recipe: Recipe
    loss: Part
    penalty: Part | None = None
    beta: float | None = None
    pretrained: str | None = None  # the backbone whose weights it starts from
    seed: int = 0

    @property
    def parts(self) -> list[Part]:
        """The network, the task loss, and the penalty if there is one."""
        return [part for part in (self.model, self.loss, self.penalty) if part]

    def as_named(self) -> dict[str, Any]:
        """What its hash is made of. The first release had no `keep`, and kept the most accurate."""
        values = asdict(self)
        if self.recipe.keep == "accuracy":
            del values["recipe"]["keep"]
        return values
