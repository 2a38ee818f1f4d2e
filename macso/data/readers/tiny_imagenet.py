"""Reads Tiny-ImageNet and Tiny-ImageNet-C. The classes are the sorted WordNet ids (wnids)."""

import math

import numpy as np

from macso.data.members import Members
from macso.data.writer import Writer
from macso.system.errors import UserError


def _require_per_class(out: Writer, block: str, per_class: int) -> None:
    """Refuse a block unless every class has exactly ``per_class`` images."""
    counts = np.bincount(np.array(out.labels[block], int), minlength=len(out.classes))
    if (wrong := counts != per_class).any():
        wnid, count = out.classes[wrong.argmax()], counts[wrong.argmax()]
        raise UserError(f"{block} has {count} images of {wnid}, where {per_class} are expected")


def read(members: Members, out: Writer) -> None:
    """Add the training images, and the `val` images as the test set, since `test` has no labels."""
    lists = members.load("wnids.txt", "val/val_annotations.txt")
    out.classes = sorted(lists["wnids.txt"].decode().split())
    label = {wnid: number for number, wnid in enumerate(out.classes)}
    lines = map(str.split, lists["val/val_annotations.txt"].decode().splitlines())
    val_wnids = {f"val/images/{fields[0]}": fields[1] for fields in lines if fields}
    for name, content in members:
        if name.endswith(".JPEG"):
            train = name.startswith("train/")
            wnid = name.split("/")[1] if train else val_wnids.get(name)
            if wnid not in label:
                raise UserError("its class is not in wnids.txt and val_annotations.txt")
            out.add_file("train" if train else "test", content(), label[wnid])
    for block in ("train", "test"):
        _require_per_class(out, block, max(1, math.ceil(len(out.labels[block]) / len(label))))
    out.official = (len(out.labels["train"]), len(out.labels["test"])) == (100_000, 10_000)


def read_corrupted(members: Members, out: Writer) -> None:
    """Add a block for each corruption and severity, labelled by the images' folders.

    The images are other crops than the clean test images, so the clean labels do not apply to them.
    """
    assert out.clean
    label = {wnid: number for number, wnid in enumerate(out.classes)}
    surplus = 0
    for name, content in members:
        corruption, severity, wnid, _ = name.split("/")
        if wnid in label:  # one release has surplus class folders
            out.add_file(f"{corruption}/{severity}", content(), label[wnid])
        else:
            surplus += 1
    if surplus:
        out.notes.append(f"Skipped images whose class is not in Tiny-ImageNet: {surplus:,}.")
    corruptions = sorted({block.split("/")[0] for block in out.labels})
    for block in (f"{name}/{severity}" for name in corruptions for severity in range(1, 6)):
        _require_per_class(out, block, len(out.clean.rows("test").labels) // len(label))
    out.official = out.clean.official
    if out.official and len(corruptions) < 15:
        raise UserError(f"found only {len(corruptions)} of the 15 corruptions")
