"""Reads a user's images from one folder per class, which may lie in train, val and test folders."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median_low

import numpy as np
from PIL import Image

from macso.data.images import SUFFIXES, is_deep, is_deep_colour, is_grey, open_image
from macso.data.intensity import range_of
from macso.data.members import Members
from macso.data.readers.classes import class_numbers, note_copies
from macso.data.readers.folder_layout import layout_of
from macso.data.writer import DARK, Writer
from macso.system.errors import UserError

LARGEST_DEFAULT_SIZE = 64
CLUTTER = ("thumbs.db", "desktop.ini")  # are skipped without a note


def open_images(members: Members, names: set[str]) -> Iterator[Image.Image]:
    return (open_image(content()) for name, content in members if name in names)


def count_classes(members: Members) -> int:
    """Return the number of classes, from the names of the files alone."""
    names = [name for name, _ in members if name.lower().endswith(SUFFIXES)]
    return len({label.casefold() for _, label in layout_of(names, False).places.values()})


def read(members: Members, out: Writer) -> None:
    """Add every image to its split, and note the files and folders that were not used."""
    names = [name for name, _ in members if not name.lower().endswith(CLUTTER)]
    places, notes = layout_of([n for n in names if n.lower().endswith(SUFFIXES)], bool(out.clean))
    if not places:
        raise UserError("found no images. If the source is a table, name its `label` column.")
    if skipped := [name for name in names if name not in places]:
        out.notes.append(
            f"Files skipped that are not a split's images: {len(skipped)} (such as {skipped[0]})."
        )
    used = {name[:end] for name in places for end, letter in enumerate(name) if letter == "/"}
    if unused := [folder for folder in members.folders() if folder not in used]:
        out.notes.append(
            f"Folders from which no image was read, so they are not classes: {len(unused)} "
            f"({', '.join(unused[:5])})."
        )
    out.notes += notes
    files, classes = defaultdict(list), defaultdict(list)
    for name, (split, label) in places.items():
        files[split].append(name)
        classes[split].append(label)
    labels = {split: iter(numbers) for split, numbers in class_numbers(classes, out).items()}
    if not out.clean:
        _choose_size_and_range(members, set(files["train"]), out)
    for name, content in members:
        if name in places:
            split, _ = places[name]
            out.add_file(split, content(), next(labels[split]))
    note_copies(files, out)


def _choose_size_and_range(members: Members, training: set[str], out: Writer) -> None:
    """Set the size, channels and value range from the training images, unless a user set them."""
    sides, all_grey, any_deep, colour_peaks = [], True, False, []
    for image in open_images(members, training):
        sides.append(min(image.size))
        all_grey &= is_grey(image)
        any_deep |= is_deep(image)
        if is_deep_colour(image):
            colour_peaks.append(np.asarray(image.convert("RGB")).max())
    if max(colour_peaks, default=DARK) < DARK:
        raise UserError(
            "the colour images have 16 bits but use only the lower ones, which cannot be read. "
            "Save them as grey, as 8-bit colour, or as arrays in an .npz file."
        )
    side = min(median_low(sides), LARGEST_DEFAULT_SIZE)
    out.size = out.size or (side, side)
    out.channels = out.channels or (1 if all_grey else 3)
    if any_deep:
        deep = (image for image in open_images(members, training) if is_deep(image))
        out.levels = range_of(map(np.asarray, deep))
