"""Works out the split and class of each image from its path. An ambiguous layout is refused."""

import re
from collections import defaultdict
from typing import NamedTuple

from macso.data.readers.classes import SPLITS, split_of, words
from macso.system.errors import UserError

PICTURES = {"image", "images", "img", "imgs"}
ANNOTATIONS = {"mask", "masks", "label", "labels", "annotation", "annotations", "gt"}
Paths = dict[str, list[str]]  # each image's name, and the parts of its path below the top folder


class ImagePlaces(NamedTuple):
    places: dict[str, tuple[str, str]]  # each image's name, with its split and class
    notes: list[str]


def layout_of(names: list[str], shifted: bool) -> ImagePlaces:
    """Return each image's split and class. A corrupted (``shifted``) set is all test data."""
    paths = {name: name.split("/") for name in names}
    while len({p[0] for p in paths.values()}) == 1 and all(len(p) > 2 for p in paths.values()):
        paths = {name: parts[1:] for name, parts in paths.items()}  # drop an enclosing folder
    if splits := _split_folders(paths):
        if shifted:
            raise UserError("a shifted set has a folder per class, and no splits")
        paths = {name: [splits[p[0]], *p[1:]] for name, p in paths.items() if p[0] in splits}
        for parts in paths.values():  # archives often unpack to seg_train/seg_train/CLASS
            if len(parts) > 3 and splits.get(parts[1]) == parts[0]:
                del parts[1]
    else:
        paths = {name: ["test" if shifted else "train", *parts] for name, parts in paths.items()}
    if loose := [name for name, parts in paths.items() if len(parts) < 3]:
        raise UserError(f"{loose[0]} is in no class's folder")
    _refuse_unclear_classes(paths)
    notes = []
    if nested := [name for name, parts in paths.items() if len(parts) > 3]:
        count = f"{len(nested):,} (such as {nested[0]})"
        notes.append(f"Images in subfolders of a class, which count as that class: {count}.")
    return ImagePlaces({name: (parts[0], parts[1]) for name, parts in paths.items()}, notes)


def _split_folders(paths: Paths) -> dict[str, str]:
    """Return the top folders that are splits, each with its split.

    A name alone does not decide, since "train" is also a vehicle and "training_shoe" may be a
    class.
    """
    tops = list(dict.fromkeys(parts[0] for parts in paths.values() if len(parts) > 1))
    with_folders = {parts[0] for parts in paths.values() if len(parts) > 2}
    named = {top: split for top in tops if (split := split_of(top))}
    splits = {top: split for top, split in named.items() if top in with_folders}
    if len(set(splits.values())) < len(splits):
        raise UserError(f"two of the folders {', '.join(splits)} name the same split")
    others = [top for top in tops if top not in splits]
    other_words = {tuple(word for word in words(top) if word not in SPLITS) for top in named}
    # A folder that is no split, such as `seg_pred`, may be a class. It is safe to skip only if at
    # least two splits have names that differ in nothing else, as `seg_train` and `seg_test` do.
    if splits and others and (len(named) < 2 or len(other_words) > 1):
        raise UserError(
            f"it is unclear whether {next(iter(splits))} is a split or a class, like {others[0]}. "
            "Put the classes' folders in a folder `train`, and nothing else beside the splits."
        )
    return splits


def _refuse_unclear_classes(paths: Paths) -> None:
    """Refuse folders that may not be classes, and segmentation masks that lie among the images."""
    below: dict[str, set[str]] = defaultdict(set)  # the subfolders of each class's folder
    for parts in paths.values():
        below[parts[1]].update(parts[2:3] if len(parts) > 3 else ())
    shared = set.intersection(*below.values()) if below else set()
    if len(shared) > 1:
        raise UserError(
            f"{', '.join(list(below)[:5])} all hold the folders {', '.join(sorted(shared)[:3])}, "
            "so the classes are unclear. Name splits train, val and test, and keep only a class's "
            "own images in its folder."
        )
    for folders in (set(below), *below.values()):
        lower = {folder.lower() for folder in folders}
        if lower & ANNOTATIONS and (lower & PICTURES or (folders != set(below) and len(lower) > 1)):
            raise UserError(
                f"the folders {', '.join(sorted(folders)[:5])} seem to hold masks beside images, "
                "which would count as images of a class. Move the masks out."
            )
    stems = {name.rpartition(".")[0] for name in paths}
    for stem in sorted(stems):
        if (mask := re.fullmatch(r"(?i)(.+)[_ -]mask([_ -]?\d+)?", stem)) and mask[1] in stems:
            raise UserError(f"{stem} seems to be the mask of {mask[1]}. Move the masks out.")
