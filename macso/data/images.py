"""Image files as 8-bit pixels of one size."""

import io
import warnings
from collections import Counter
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageOps

from macso.data.prepared import Array
from macso.system.errors import UserError

# Not all that Pillow opens: some of its formats run outside programs.
DECODERS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
SUFFIXES = tuple(s for s, kind in Image.registered_extensions().items() if kind in DECODERS)
MAX_PIXELS = 100_000_000


def open_image(content: bytes) -> Image.Image:
    """Reads the header only."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(content), formats=DECODERS)
    except Image.UnidentifiedImageError:
        raise UserError("not a readable image") from None
    if image.width * image.height > MAX_PIXELS:
        raise UserError(
            f"{image.width} x {image.height} is over the limit of {MAX_PIXELS:,} pixels"
        )
    # A camera's JPEG (MPO) may carry a preview or a depth map behind its picture.
    if getattr(image, "is_animated", False) and image.format != "MPO":
        raise UserError("it holds several pictures; save each that you want as a file of its own")
    return image


def is_deep(image: Image.Image) -> bool:
    """Grey, with more than 8 bits."""
    return image.mode.startswith(("I", "F"))


def is_deep_colour(image: Image.Image) -> bool:
    """Pillow reads only the upper 8 bits of these. Ask before the pixels are loaded."""
    stored_deep = any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))
    return stored_deep and not is_deep(image) and image.format in ("PNG", "TIFF")


def is_grey(image: Image.Image) -> bool:
    return is_deep(image) or image.mode in ("1", "L", "LA")


def flattened(
    image: Image.Image, to_8_bits: Callable[[Array], Array], changes: Counter[str]
) -> Image.Image:
    """Upright, in 8 bits, and on white where it is transparent.

    ``changes`` counts the images that lose something on the way.
    """
    if is_deep_colour(image):
        changes["Colour images of 16 bits, of which the upper 8 were read"] += 1
    image = ImageOps.exif_transpose(image)
    if is_deep(image):  # Pillow's own conversion would clip these
        image = Image.fromarray(to_8_bits(np.asarray(image)))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if image.getchannel("A").getextrema() != (255, 255):
            changes["Images whose transparent parts were made white"] += 1
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return image


def pixels(
    image: Image.Image,
    size: tuple[int, int],
    channels: int,
    to_8_bits: Callable[[Array], Array],
    changes: Counter[str],
) -> Array:
    """`flattened`, and stretched to ``size`` (height, width)."""
    image = flattened(image, to_8_bits, changes)
    if channels == 1 and not is_grey(image):
        changes["Colour images that were made grey"] += 1
    if image.size != size[::-1]:
        changes[f"Images that were resized to {size[1]} x {size[0]} pixels"] += 1
    image = image.convert("L" if channels == 1 else "RGB")
    return np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR)).reshape(*size, channels)


def as_image(row: Array) -> Image.Image:
    """Of a stored row, whose channels come last."""
    return Image.fromarray(row[..., 0] if row.shape[2] == 1 else row)
