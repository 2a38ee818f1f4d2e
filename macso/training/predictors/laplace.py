"""The Laplace approximation of a network's last layer (Kristiadi et al., 2020)."""

import math
from collections.abc import Iterator
from typing import Literal

import torch
from torch import Tensor, nn

from macso.losses.base import NonNegative
from macso.system.errors import UserError
from macso.training.last_layer import last_linear_calls
from macso.training.predictors.base import Rows, Trained

MOST_FOR_FULL = 2000  # weights in the last layer
ROWS_AT_A_TIME = 2048


def _pass(network: Trained, inputs: Tensor) -> tuple[Tensor, Tensor, nn.Linear]:
    """Return the logits, the last layer's inputs with a 1 for any bias, and that layer."""
    with last_linear_calls(network.model) as calls:
        logits = network(inputs)
    if not calls or calls[-1].outputs.shape[1:] != logits.shape[1:]:
        raise UserError("laplace needs a network that ends in a torch.nn.Linear")
    layer, features, _ = calls[-1]
    if layer.bias is not None:
        features = nn.functional.pad(features, (0, 1), value=1)
    return logits, features, layer


def _best_precision(eigenvalues: Tensor, squared_norm: float) -> float:
    """Return the prior's precision that maximises the marginal likelihood (MacKay, 1992).

    At the maximum, ``precision * |w|^2`` equals the effective number of parameters. The first rises
    with the precision and the second falls, so bisection finds it.
    """
    low, high = 1e-8, 1e12
    for _ in range(60):
        middle = math.sqrt(low * high)
        effective = (eigenvalues / (eigenvalues + middle)).sum().item()
        low, high = (middle, high) if middle * squared_norm < effective else (low, middle)
    return low


class Laplace(nn.Module):
    """Predicts ``softmax(z / sqrt(1 + pi v / 8))``, where v is the variance of each logit z.

    The last layer's weights get a Gaussian posterior. Its precision is the curvature of the
    cross-entropy on the training rows, plus that of a Gaussian prior.

    Args:
        prior: the prior's precision. If it is 0, the marginal likelihood chooses it.
        curvature: the `full` matrix, or its `kronecker` factors, which suit large layers. With
            `auto`, a layer of up to 2,000 weights gets the full matrix.
    """

    # For features f, the variances are `(f @ directions)^2 @ spread` in the Kronecker form, and
    # `f' covariances[k] f` in the full form. Each form leaves the other's buffers empty.
    directions: Tensor
    spread: Tensor
    covariances: Tensor

    def __init__(
        self, prior: NonNegative = 0, curvature: Literal["auto", "full", "kronecker"] = "auto"
    ) -> None:
        super().__init__()
        self.prior, self.curvature = prior, curvature
        for name in ("directions", "spread", "covariances"):
            self.register_buffer(name, torch.empty(0))

    def fit(self, network: Trained, train: Rows, val: Rows) -> None:  # noqa: ARG002
        _, _, layer = _pass(network, next(iter(train))[0])
        weights = torch.cat([values.flatten() for values in layer.parameters()])
        squared_norm = weights.double().square().sum().item()
        is_small = len(weights) <= MOST_FOR_FULL
        if self.curvature == "full" or (self.curvature == "auto" and is_small):
            self._fit_full(_blocks(network, train), squared_norm)
        else:
            self._fit_kronecker(_blocks(network, train), squared_norm, len(train))

    def _fit_full(self, blocks: Iterator[tuple[Tensor, Tensor]], squared_norm: float) -> None:
        """Invert the sum over the rows of ``(diag p - p p') ⊗ f f'``, with the prior added."""
        hessian: Tensor | int = 0
        for p, f in blocks:
            weighted = p[:, :, None] * f[:, None, :]
            within_classes = torch.block_diag(*(weighted.permute(1, 2, 0) @ f))
            hessian = hessian + within_classes - weighted.flatten(1).T @ weighted.flatten(1)
        values, vectors = _eigen(hessian)
        precision = self.prior or _best_precision(values, squared_norm)
        by_class = (vectors / (values + precision).sqrt()).view(p.shape[1], f.shape[1], -1)
        self.covariances = (by_class @ by_class.mT).float()

    def _fit_kronecker(
        self, blocks: Iterator[tuple[Tensor, Tensor]], squared_norm: float, rows: int
    ) -> None:
        """Invert ``mean(diag p - p p') ⊗ sum(f f')`` over the rows, with the prior added."""
        of_features: Tensor | int = 0
        of_classes: Tensor | int = 0
        for p, f in blocks:
            of_features = of_features + f.T @ f
            of_classes = of_classes + (p.sum(0).diag() - p.T @ p) / rows
        (feature_values, directions), (class_values, class_vectors) = map(
            _eigen, (of_features, of_classes)
        )
        values = feature_values.outer(class_values)
        precision = self.prior or _best_precision(values, squared_norm)
        self.directions = directions.float().contiguous()
        self.spread = ((values + precision).reciprocal() @ class_vectors.square().T).float()

    def forward(self, network: Trained, inputs: Tensor) -> Tensor:
        logits, features, _ = _pass(network, inputs)
        if self.covariances.numel():
            variances = (features @ self.covariances * features).sum(2).T.clamp_min(0)
        else:
            variances = (features @ self.directions).square() @ self.spread
        return logits / (1 + math.pi / 8 * variances).sqrt()


def _eigen(matrix: Tensor | int) -> tuple[Tensor, Tensor]:
    """Return the eigenvalues and eigenvectors of a matrix that is positive semi-definite."""
    values, vectors = torch.linalg.eigh(matrix)
    return values.clamp_min(0), vectors


def _blocks(network: Trained, rows: Rows) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield the rows' probabilities and features in float64, a few thousand rows at a time."""
    waiting: list[tuple[Tensor, Tensor]] = []
    count = 0
    for inputs, _ in rows:
        waiting.append(_pass(network, inputs)[:2])
        count += len(inputs)
        if sum(len(logits) for logits, _ in waiting) >= ROWS_AT_A_TIME or count == len(rows):
            logits, features = (torch.cat(parts).double() for parts in zip(*waiting, strict=True))
            yield from zip(
                logits.softmax(1).split(ROWS_AT_A_TIME), features.split(ROWS_AT_A_TIME), strict=True
            )
            waiting = []
