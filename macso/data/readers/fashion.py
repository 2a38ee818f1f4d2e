"""Reads Fashion-MNIST from its IDX files (Xiao et al., 2017)."""

import numpy as np

from macso.data.members import Members
from macso.data.prepared import Array
from macso.data.writer import Writer
from macso.system.errors import UserError

CLASSES = "T-shirt/top,Trouser,Pullover,Dress,Coat,Sandal,Shirt,Sneaker,Bag,Ankle boot"
# Each file's rows, and the start of its MD5 checksum after decompression. Copies are compressed in
# different ways, and the names alone cannot tell these files from MNIST's.
FILES = {
    "train-images-idx3-ubyte": (60_000, "f4a8712d7a061bf5"),
    "train-labels-idx1-ubyte": (60_000, "9018921c3c673c53"),
    "t10k-images-idx3-ubyte": (10_000, "8181f5470baa50b6"),
    "t10k-labels-idx1-ubyte": (10_000, "15d484375f8d13e6"),
}


def from_idx(content: bytes) -> Array:
    """Return the array of bytes that an IDX file holds."""
    if content[:3] != b"\0\0\x08":
        raise UserError("not an IDX file of bytes")
    shape = np.frombuffer(content, ">i4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def read(members: Members, out: Writer) -> None:
    out.classes = CLASSES.split(",")
    contents, arrays = members.load(*FILES), []
    for name, (rows, md5) in FILES.items():
        members.current = name
        arrays.append(from_idx(contents[name]))
        out.check_official(name, contents[name], md5, len(arrays[-1]) == rows)
    out.add("train", arrays[0][..., None], arrays[1])
    out.add("test", arrays[2][..., None], arrays[3])
