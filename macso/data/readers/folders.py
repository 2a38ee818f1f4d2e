"""A user's images in a folder per class, with or without train, val and test above them."""

from collections import defaultdict
from statistics import median_low

from macso.data.images import SUFFIXES, open_image
from macso.data.members import Members
from macso.data.readers.own import class_numbers, note_copies, split_of
from macso.data.writer import Writer
from macso.errors import UserError

LARGEST_DEFAULT_SIZE = 64
CLUTTER = ("thumbs.db", "desktop.ini")


def _layout(names: list[str], shifted: bool) -> dict[str, tuple[str, str]]:
    """Each image's split and class."""
    paths = {name: name.split("/") for name in names}
    while len({p[0] for p in paths.values()}) == 1 and all(len(p) > 2 for p in paths.values()):
        paths = {name: parts[1:] for name, parts in paths.items()}  # a folder around everything
    below = defaultdict(set)  # the folders in each top folder
    for parts in paths.values():
        below[parts[0]].update(parts[1:-1][:1])
    # "train" is also a vehicle: it is a split only if it has folders of its own.
    if splits := {top: split for top in below if below[top] and (split := split_of(top))}:
        if shifted:
            raise UserError("a shifted set has a folder per class, and no splits")
        if len(set(splits.values())) < len(splits):
            raise UserError(f"two of the folders {', '.join(splits)} name the same split")
        paths = {name: [splits[p[0]], *p[1:]] for name, p in paths.items() if p[0] in splits}
    elif len(shared := set.intersection(*below.values()) if below else set()) > 1:
        raise UserError(
            f"{', '.join(below)} all hold the folders {', '.join(sorted(shared)[:3])}, so the "
            "classes are unclear. Name splits train, val and test, or put images in class folders."
        )
    else:
        paths = {name: ["test" if shifted else "train", *parts] for name, parts in paths.items()}
    if loose := [name for name, parts in paths.items() if len(parts) < 3]:
        raise UserError(f"{loose[0]} is in no class's folder")
    return {name: (parts[0], parts[1]) for name, parts in paths.items()}


def read(members: Members, out: Writer) -> None:
    every = [name for name, _ in members if not name.lower().endswith(CLUTTER)]
    layout = _layout([name for name in every if name.lower().endswith(SUFFIXES)], bool(out.clean))
    if not layout:
        raise UserError("found no images")
    if skipped := [name for name in every if name not in layout]:
        out.notes.append(
            f"Files skipped, as not images of a split: {len(skipped)} (such as {skipped[0]})."
        )
    files, classes = defaultdict(list), defaultdict(list)
    for name, (split, label) in layout.items():
        files[split].append(name)
        classes[split].append(label)
    labels = {split: iter(numbers) for split, numbers in class_numbers(classes, out).items()}

    if not (out.size and out.channels):
        training = set(files["train"])
        images = (open_image(content()) for name, content in members if name in training)
        headers = [(min(image.size), image.mode in ("1", "L", "LA", "I;16")) for image in images]
        side = min(median_low(side for side, _ in headers), LARGEST_DEFAULT_SIZE)
        out.size = out.size or (side, side)
        out.channels = out.channels or (1 if all(grey for _, grey in headers) else 3)
    for name, content in members:
        if name in layout:
            out.add_file(layout[name][0], content(), next(labels[layout[name][0]]))
    note_copies(files, out)
