"""A user's `.npz` of images or feature vectors, and their labels."""

import io
from collections import defaultdict

import numpy as np

from macso.data.members import Members
from macso.data.prepared import Array
from macso.data.readers.own import class_numbers, note_copies, split_of, words
from macso.data.writer import Writer
from macso.errors import UserError
from macso.files import load_arrays

KINDS = {"images": "inputs", "x": "inputs", "labels": "labels", "y": "labels"}


def _rows(inputs: Array) -> Array:
    """Images as uint8 with channels last; feature vectors as float32."""
    if inputs.dtype.kind not in "fiub" or not inputs.size or not np.isfinite(inputs).all():
        raise UserError("inputs must be finite numbers, and not empty")
    if inputs.ndim == 2:
        return inputs.astype(np.float32)
    if inputs.ndim == 3:
        inputs = inputs[..., None]
    elif inputs.ndim == 4 and inputs.shape[3] not in (1, 3):
        inputs = inputs.transpose(0, 2, 3, 1)
    if inputs.ndim != 4 or inputs.shape[3] not in (1, 3):
        raise UserError("images must have a height, a width, and 1 or 3 channels")
    low, high = inputs.min(), inputs.max()
    if inputs.dtype.kind in "fb" and 0 <= low <= high <= 1:
        return (inputs * 255.0).round().astype(np.uint8)
    if not 0 <= low <= high <= 255 or (inputs.dtype.kind == "f" and (inputs % 1).any()):
        raise UserError(
            f"images must be whole numbers from 0 to 255 or fractions from 0 to 1, but these "
            f"run from {low:g} to {high:g}"
        )
    return inputs.astype(np.uint8, copy=False)


def read(members: Members, out: Writer) -> None:
    files = [load_arrays(io.BytesIO(content())) for _, content in members]
    if len(files) != 1:
        raise UserError("the source must be one .npz file")
    arrays, found = files[0], defaultdict[str, dict[str, Array]](dict)
    for key, values in arrays.items():
        kinds, split = [KINDS[word] for word in words(key) if word in KINDS], split_of(key)
        if len(kinds) != 1 or len(words(key)) != 1 + bool(split):
            out.notes.append(f"The array '{key}' is not used.")
        elif found[split or "train"].setdefault(kinds[0], values) is not values:
            raise UserError(f"'{key}' and another array are both the {split or 'train'} {kinds[0]}")
    if not found or any(len(pair) < 2 for pair in found.values()):
        raise UserError(
            "expected `images` and `labels`, or `train_images`, `train_labels`, `test_images` and "
            f"so on, but found {', '.join(arrays) or 'nothing'}"
        )
    if out.clean:
        if len(found) > 1:
            raise UserError("a shifted set has `images` and `labels`, and no splits")
        found["test"] = found.popitem()[1]
    names = {}
    for split, pair in found.items():
        labels = pair["labels"].squeeze()
        if labels.ndim != 1 or (labels.dtype.kind == "f" and (labels % 1 != 0).any()):
            raise UserError(f"the {split} labels must be one whole number or name per row")
        names[split] = labels.astype(int if labels.dtype.kind in "fb" else labels.dtype).astype(str)
    numbers = class_numbers({split: list(values) for split, values in names.items()}, out)
    for split, pair in found.items():
        out.add(split, _rows(pair["inputs"]), numbers[split])
    note_copies({s: [f"{s} row {n}" for n in range(len(names[s]))] for s in names}, out)
