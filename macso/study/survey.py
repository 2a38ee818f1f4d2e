"""Reads from a user's own data files what planning must know before they are prepared.

That is the number of classes, the rows, columns and groups of a table, and the decoding variant. A
decoding variant marks files that an earlier release read in another way. It enters the names of
their runs, so that the earlier release's runs are not taken for results of today's reading.
"""

from dataclasses import replace

from macso.data.formats import FORMATS, Columns
from macso.data.source import Origin
from macso.system.files import load_arrays

FEATURES = "features"  # starts the decoding variant of feature vectors


def survey(origin: Origin, shifted: bool, table: Columns | None) -> Origin:
    """Return the origin with its number of classes, its decoding variant and a table's traits.

    Files that cannot be read get a variant too, so that no stored run passes for a result of them.
    `prepare` then gives the cause, and holds up no other data set.
    """
    if not FORMATS[origin.format].own or (origin.format == "table" and shifted):
        return origin
    try:
        if origin.format == "table":
            return _table(origin, table or Columns())
        return _arrays(origin, shifted) if origin.format == "arrays" else _images(origin, shifted)
    except Exception:  # each decoder has its own errors for damaged input
        return replace(origin, decoding_variant="refused")


def _table(origin: Origin, asked: Columns) -> Origin:
    """Return the origin of a table, with what its columns and labels show."""
    from macso.data.readers import tables  # pandas is slow to import
    from macso.migrations.readings import variant_of_table

    found = tables.load(origin.members(), asked)
    variant = variant_of_table(found, asked)
    origin = replace(origin, decoding_variant=variant, columns=tuple(found.schema.describe()))
    rows = len(found.splits["train"].labels)
    return replace(origin, classes=len(found.classes), rows=rows, grouped=found.grouped)


def _arrays(origin: Origin, shifted: bool) -> Origin:
    """Return the origin of a file of arrays, with its classes and its decoding variant."""
    from macso.data.readers import arrays
    from macso.migrations.first_readings import variant_of_arrays

    variant = variant_of_arrays(origin.members())
    if shifted:
        return replace(origin, decoding_variant=variant)
    if variant == FEATURES:
        from macso.migrations.readings import features_may_be_constant

        (path,) = origin.files().values()
        if features_may_be_constant(load_arrays(path)):
            variant = f"{FEATURES} that may be constant"
    return replace(origin, decoding_variant=variant, classes=arrays.count_classes(origin.members()))


def _images(origin: Origin, shifted: bool) -> Origin:
    """Return the origin of a folder of images, with its classes and its decoding variant."""
    from macso.data.readers import folders
    from macso.migrations.first_readings import variant_of_images

    classes = 0 if shifted else folders.count_classes(origin.members())
    variant = variant_of_images(origin.members(), shifted)
    return replace(origin, decoding_variant=variant, classes=classes)
