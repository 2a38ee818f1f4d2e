"""Reads SVHN's cropped digits from their MATLAB files, without the `extra` set."""

import io

from scipy.io import loadmat

from macso.data.members import Members
from macso.data.writer import Writer

# Each split's rows, and the start of its file's MD5 checksum.
FILES = {"train": (73_257, "e26dedcc434d2e4c"), "test": (26_032, "eb5a983be6a31542")}


def read(members: Members, out: Writer) -> None:
    out.classes = list("0123456789")
    contents = members.load(*(f"{split}_32x32.mat" for split in FILES))
    for split, (rows, md5) in FILES.items():
        members.current = name = f"{split}_32x32.mat"
        found = loadmat(io.BytesIO(contents[name]))
        labels = found["y"].ravel()
        out.check_official(name, contents[name], md5, len(labels) == rows)
        labels[labels == 10] = 0  # the digit 0 is stored as 10
        out.add(split, found["X"].transpose(3, 0, 1, 2), labels)
