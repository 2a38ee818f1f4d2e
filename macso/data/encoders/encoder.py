"""The base class of the image and text encoders, and the function that loads either by name."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from macso.data.encoders.text_settings import TextSettings, read_settings
from macso.data.prepared import Array, InputKind, Prepared, Rows
from macso.system.errors import UserError


class Encoder(nn.Module):
    """A frozen network that turns inputs into features.

    A subclass sets `takes` to its kind of input. Its `forward` gets the tensors that `batches`
    yields.
    """

    takes: InputKind

    def batches(self, data: Prepared, rows: Rows) -> Iterator[tuple[Array, dict[str, Tensor]]]:
        """Yield the row indices of each batch, with the arguments for `forward`.

        If part of an input is lost, as the end of a long text is, a note is added to
        ``data.notes``.
        """
        raise NotImplementedError

    @torch.no_grad()
    def encode(self, data: Prepared, block: str, device: torch.device) -> Array:
        """Return the features of every row of a block, in the order of the rows."""
        rows, features = data.rows(block), np.empty((0, 0), np.float32)
        self.eval().to(device)
        count = len(rows.labels)
        bar = tqdm(desc=f"encoding {block}", total=count, unit=" rows", delay=2, mininterval=2)
        with bar:
            for places, inputs in self.batches(data, rows):
                found = self(**{name: x.to(device) for name, x in inputs.items()}).cpu().numpy()
                if not features.size:
                    features = np.empty((count, found.shape[1]), np.float32)
                features[places] = found
                bar.update(len(places))
        return features


def text_settings(name: str, folder: Path, prompt: str | None) -> TextSettings | None:
    """Return the settings of a text encoder, and None for an image encoder."""
    try:
        return read_settings(folder, prompt) if name.startswith("hf/") else None
    except UserError as error:
        raise UserError(f"{name} cannot be used: {error}. Choose another encoder.") from None


def encoder_for(
    name: str,
    folder: Path,
    data: Prepared,
    text: TextSettings | None = None,
    fine_tuned: bool = False,
) -> Encoder:
    """Load an encoder from the files in ``folder``. Nothing is downloaded, and no code is run.

    Of a text model that is ``fine_tuned``, only the tokenizer is loaded.
    """
    from macso.data.encoders.images import ImageEncoder
    from macso.data.encoders.texts import TextEncoder, TextTokenizer

    if (TextEncoder if text else ImageEncoder).takes is not data.kind:
        raise UserError(
            f"{name} does not take {data.kind.noun}: timm/ is for images, and hf/ for texts"
        )
    model = name.partition("/")[2]
    if not text:
        return ImageEncoder(model, folder)
    return (TextTokenizer if fine_tuned else TextEncoder)(model, folder, text)
