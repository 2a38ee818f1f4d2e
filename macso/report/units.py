"""How each metric is shown. Stored values are fractions; only tables and figures scale them."""

from typing import NamedTuple


class Unit(NamedTuple):
    name: str
    unit: str = ""
    scale: float = 1
    digits: int = 2
    higher_is_better: bool = False

    @property
    def heading(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    def text(self, value: float) -> str:
        return f"{value * self.scale:.{self.digits}f}{self.unit.removeprefix('1')}"


UNITS = {
    "accuracy": Unit("Accuracy", "%", 100, higher_is_better=True),
    "nll": Unit("NLL", digits=3),
    "brier": Unit("Brier", digits=4),
    "ece": Unit("ECE", "%", 100),
    "sce": Unit("SCE", "1e-3", 1000),
    "adaptive_ece": Unit("Adaptive ECE", "%", 100),
    "smooth_ece": Unit("Smooth ECE", "%", 100),
}
FLOORS = {"ece": "ece_floor", "sce": "sce_floor"}
CLASSWISE = Unit("Class-wise ECE", "%", 100)
AFTER = {"none": "", "temperature": " + temperature", "dirichlet": " + Dirichlet"}
SPLITS = {"val": "validation set", "test": "test set", "shift": "shifted test sets"}
