"""Finds the users' images and arrays that release 0.1.0 read in another way than today."""

import zipfile

import numpy as np

from macso.data.images import SUFFIXES, is_deep, is_deep_colour
from macso.data.members import Members
from macso.data.readers.arrays import kind_of, white_level
from macso.data.readers.folder_layout import layout_of
from macso.data.readers.folders import open_images
from macso.system.files import load_arrays


def variant_of_images(members: Members, shifted: bool) -> str | None:
    """Return "deep" if any image has more than 8 bits, and None otherwise.

    Release 0.1.0 read such images in another way, so its runs on them must not count as finished.
    """
    names = [name for name, _ in members if name.lower().endswith(SUFFIXES)]
    images = open_images(members, set(layout_of(names, shifted).places))
    return "deep" if any(is_deep(image) or is_deep_colour(image) for image in images) else None


def variant_of_arrays(members: Members) -> str | None:
    """Return "features" for feature vectors, "deep" for images above 8 bits, and otherwise None.

    Release 0.1.0 read both kinds in another way, so its runs on them must not count as finished.
    """
    (path,) = members.files.values()
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if kind_of(name.removesuffix(".npy")) != "inputs":
                continue
            with archive.open(name) as stream:
                np.lib.format.read_magic(stream)
                shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
            if len(shape) == 2:
                return "features"
            if dtype != np.uint8 and not white_level(load_arrays(path)[name.removesuffix(".npy")]):
                return "deep"
    return None
