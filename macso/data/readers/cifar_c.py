"""Reads CIFAR-10-C and CIFAR-100-C (Hendrycks and Dietterich, 2019)."""

import io

import numpy as np

from macso.data.members import Members
from macso.data.writer import Writer
from macso.system.errors import UserError

# The start of each file's MD5 checksum, in CIFAR-10-C and in CIFAR-100-C.
MD5 = {
    "brightness": ("0a81ef75e0b5", "f22d7195aecd"),
    "contrast": ("3c8262171c51", "322bb385f1d0"),
    "defocus_blur": ("7d1322666342", "d923e3d9c585"),
    "elastic_transform": ("9421657c6cd4", "a0792bd6581f"),
    "fog": ("7b397314b567", "4efc7ebd5e82"),
    "frost": ("31f6ab3bce1d", "3a39c6823bdf"),
    "gaussian_blur": ("c33370155bc9", "5204ba0d5578"),
    "gaussian_noise": ("ecaf8b9a2399", "ecc4d366eac4"),
    "glass_blur": ("7361fb401926", "0bf384f38e5c"),
    "impulse_noise": ("2090e01c8351", "3b3c210ddfa0"),
    "jpeg_compression": ("2b9cc4c864e0", "c851b7f1324e"),
    "motion_blur": ("fffa5f852ff7", "732a7e2e5415"),
    "pixelate": ("0f14f7e2db14", "96c00c60f144"),
    "saturate": ("1cfae0964219", "c0697e9fdd64"),
    "shot_noise": ("3a7239bb1188", "b0a1fa6e1e46"),
    "snow": ("bb238de85551", "0237be164583"),
    "spatter": ("8a5a3903a7f8", "12ccf41d6256"),
    "speckle_noise": ("ef00b8761179", "e3f215b1a0f9"),
    "zoom_blur": ("6ea8e63f1c5c", "0204613400c0"),
}


def _read(members: Members, out: Writer, column: int) -> None:
    """Add a block for each corruption and severity. ``column`` selects a checksum in MD5."""
    assert out.clean
    labels = out.clean.rows("test").labels
    stored = np.load(io.BytesIO(members.load("labels.npy")["labels.npy"]))
    if not np.array_equal(stored, np.tile(labels, 5)):
        raise UserError("labels.npy is not the clean set's test labels five times over")
    for name, read in members:
        if (corruption := name.removesuffix(".npy")) in MD5:
            images = np.load(io.BytesIO(content := read()))
            out.check_official(name, content, MD5[corruption][column], len(images) == 50_000)
            for severity, block in enumerate(np.split(images, 5), start=1):
                out.add(f"{corruption}/{severity}", block, labels)
    missing = [name for name in MD5 if f"{name}/1" not in out.labels]
    if missing and out.clean.official:
        raise UserError(f"these corruptions are missing: {', '.join(missing)}")
    if missing or not out.official:
        out.notes.append("This is not the whole official set.")


def read_10(members: Members, out: Writer) -> None:
    _read(members, out, 0)


def read_100(members: Members, out: Writer) -> None:
    _read(members, out, 1)
