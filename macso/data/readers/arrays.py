"""Reads a user's `.npz` file of images or feature vectors, with their labels."""

import io
from collections import defaultdict

import numpy as np

from macso.data.intensity import range_of
from macso.data.members import Members
from macso.data.precision import require_float32
from macso.data.prepared import Array
from macso.data.readers.classes import class_numbers, note_copies, split_of, words
from macso.data.writer import Writer
from macso.system.errors import UserError
from macso.system.files import load_arrays

KINDS = {"images": "inputs", "x": "inputs", "labels": "labels", "y": "labels"}
CHANNELS = (1, 3)
ROWS_AT_A_TIME = 256


def kind_of(key: str) -> str | None:
    """Return "inputs" or "labels" for an array's name such as `x_train`, or None if unknown."""
    kinds = [KINDS[word] for word in words(key) if word in KINDS]
    word_count = 2 if split_of(key) else 1
    return kinds[0] if len(kinds) == 1 and len(words(key)) == word_count else None


def count_classes(members: Members) -> int:
    """Return the number of classes, without loading the inputs."""
    (path,) = members.files.values()
    with np.load(path) as arrays:
        found = [len(np.unique(arrays[key])) for key in arrays if kind_of(key) == "labels"]
    return max(found, default=0)


def white_level(images: Array) -> int | None:
    """Return the value of white (255 or 1) if these are 8-bit pixels saved in another dtype.

    Return None for images whose values do not lie on the 256 levels of 8 bits.
    """
    low, high = images.min(), images.max()
    if low < 0 or high > 255 or 1 < high < 128:
        return None
    full = 1 if high <= 1 else 255
    for start in range(0, len(images), ROWS_AT_A_TIME):
        levels = images[start : start + ROWS_AT_A_TIME].astype(np.float64) * (255 / full)
        # Half precision is off by up to a sixteenth of a level.
        if np.abs(levels - levels.round()).max() > (0.07 if images.itemsize == 2 else 1e-3):
            return None
    return full


def _channels_last(images: Array) -> Array:
    """Return images in the shape (count, height, width, channels), or refuse an unclear shape."""
    if images.ndim == 3:
        return images[..., None]
    first, last = (images.ndim == 4 and images.shape[axis] in CHANNELS for axis in (1, -1))
    if first and last:
        raise UserError(f"in the shape {images.shape}, it is unclear where the channels are")
    if not (first or last):
        raise UserError("images must have a height, a width, and 1 or 3 channels")
    return images.transpose(0, 2, 3, 1) if first else images


def _features(inputs: Array, split: str) -> Array:
    """Return feature vectors as float32, and refuse those that float32 cannot represent."""
    with np.errstate(over="ignore"):
        rows = inputs.astype(np.float32)
    if not np.isfinite(rows).all():
        raise UserError(f"the {split} features are too large for float32")
    if split == "train" and inputs.itemsize >= 4 and inputs.dtype != np.float32:
        for number, column in enumerate(inputs.T):
            require_float32(column, f"column {number} of the features")
    return rows


def add_inputs(split: str, inputs: Array, labels: list[int], out: Writer) -> None:
    """Add an array of feature vectors or images to a split. Images are converted to 8 bits."""
    if inputs.dtype.kind not in "fiub" or not inputs.size or not np.isfinite(inputs).all():
        raise UserError("inputs must be finite numbers, and not empty")
    if inputs.ndim == 2:
        out.add(split, _features(inputs, split), labels)
        if split == "train":
            out.notes.append(
                "Each feature is standardised on a run's training rows, or by `mean` and `std` if "
                "they are set."
            )
        return
    images = _channels_last(inputs)
    if split == "train" and images.dtype != np.uint8 and not white_level(images):
        out.levels = range_of(images)
    if images.dtype != np.uint8:
        # If the training images have 8 bits, these range from 0 to 1 or from 0 to 255. Noise may
        # push fractions well beyond 1, whereas 8-bit images below 16 would be black.
        usual = (0, 1) if images.max() < 16 else (0, 255)
        images = np.stack([out.to_8_bits(split, image, usual) for image in images])
    out.add(split, images, labels)


def _label_names(labels: Array, split: str) -> list[str]:
    """Return each row's label as text. Whole floats and booleans are spelt as integers."""
    labels = labels.squeeze()
    if labels.ndim != 1 or (labels.dtype.kind == "f" and (labels % 1 != 0).any()):
        raise UserError(f"the {split} labels must be one whole number or name per row")
    return list(labels.astype(int if labels.dtype.kind in "fb" else labels.dtype).astype(str))


def read(members: Members, out: Writer) -> None:
    """Add each split's inputs and labels, which are recognised by the names of the arrays."""
    files = [load_arrays(io.BytesIO(content())) for _, content in members]
    if len(files) != 1:
        raise UserError("the source must be one .npz file")
    arrays, found = files[0], defaultdict[str, dict[str, Array]](dict)
    for key, values in arrays.items():
        kind, split = kind_of(key), split_of(key) or "train"
        if not kind:
            out.notes.append(f"The array '{key}' is not used.")
        elif found[split].setdefault(kind, values) is not values:
            raise UserError(f"'{key}' and another array are both the {split} {kind}")
    if not found or any(len(pair) < 2 for pair in found.values()):
        raise UserError(
            "expected `images` and `labels`, or `train_images`, `train_labels`, `test_images` and "
            f"so on, but found {', '.join(arrays) or 'nothing'}"
        )
    if out.clean and len(found) > 1:
        raise UserError("a shifted set has `images` and `labels`, and no splits")
    if out.clean:
        found["test"] = found.popitem()[1]
    names = {split: _label_names(pair["labels"], split) for split, pair in found.items()}
    numbers = class_numbers(names, out)
    for split in sorted(found, key=lambda split: split != "train"):  # train sets the range
        add_inputs(split, found[split]["inputs"], numbers[split], out)
    note_copies({s: [f"{s} row {n}" for n in range(len(names[s]))] for s in names}, out)
