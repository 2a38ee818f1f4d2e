"""What encoders share."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from macso.errors import UserError

if TYPE_CHECKING:
    from macso.data.prepared import Array, Prepared, Rows


class Encoder(nn.Module):
    """Its `forward` takes the tensors that `batches` gives."""

    takes: str  # the dtype of the prepared rows

    def batches(
        self, data: "Prepared", rows: "Rows"
    ) -> Iterator[tuple["Array", dict[str, Tensor]]]:
        """Some of the rows' numbers, and their inputs. What is lost goes in the data's notes."""
        raise NotImplementedError

    @torch.no_grad()
    def encode(self, data: "Prepared", block: str, device: torch.device) -> "Array":
        rows, features = data.rows(block), np.empty((0, 0), np.float32)
        self.eval().to(device)
        count = len(rows.labels)
        with tqdm(
            desc=f"encoding {block}", total=count, unit=" rows", delay=2, mininterval=2
        ) as bar:
            for places, inputs in self.batches(data, rows):
                found = self(**{name: x.to(device) for name, x in inputs.items()}).cpu().numpy()
                if not features.size:
                    features = np.empty((count, found.shape[1]), np.float32)
                features[places] = found
                bar.update(len(places))
        return features


def encoder_for(name: str, folder: Path, data: "Prepared") -> Encoder:
    """From the files in ``folder``. Nothing is downloaded, and no code of theirs is run."""
    from macso.data.encoders import images, texts

    kind = images.ImageEncoder if name.startswith("timm/") else texts.TextEncoder
    if kind.takes != data.dtype:
        raise UserError(f"{name} does not take {data.kind}: timm/ is for images, and hf/ for texts")
    return kind(name.partition("/")[2], folder)
