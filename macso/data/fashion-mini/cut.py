"""Cuts fashion-mini from Fashion-MNIST: the first 800 training and 400 test images of each class.

python cut.py /usr/share/datasets/fashion-mnist
"""

import gzip
import lzma
import sys
from pathlib import Path

import numpy as np

from macso.data.readers.fashion import from_idx

for split, per_class in (("train", 800), ("t10k", 400)):
    names = f"{split}-images-idx3-ubyte", f"{split}-labels-idx1-ubyte"
    arrays = [from_idx(gzip.decompress(Path(sys.argv[1], f"{n}.gz").read_bytes())) for n in names]
    kept = np.sort(np.concatenate([np.flatnonzero(arrays[1] == k)[:per_class] for k in range(10)]))
    for name, array in zip(names, arrays, strict=True):
        header = bytes([0, 0, 8, array.ndim]) + np.array(array[kept].shape, ">i4").tobytes()
        content = lzma.compress(header + array[kept].tobytes(), preset=9)
        Path(__file__).with_name(f"{name}.xz").write_bytes(content)
