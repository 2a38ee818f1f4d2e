"""Decodes image files into arrays of 8-bit pixels that all have one size.

An image is called deep if it has more than 8 bits per channel, as many medical images do.
"""

import io
import warnings
from collections import Counter
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageOps

from macso.data.prepared import Array
from macso.system.errors import UserError

Size = tuple[int, int]  # height and width
Scaling = Callable[[Array], Array]
# Pillow opens more formats than these, but some of the others run external programs.
DECODERS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
SUFFIXES = tuple(s for s, kind in Image.registered_extensions().items() if kind in DECODERS)
MAX_PIXELS = 100_000_000


def open_image(content: bytes) -> Image.Image:
    """Open an image file, and refuse it if it is too large or animated. No pixel is read yet."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(content), formats=DECODERS)
    except Image.UnidentifiedImageError:
        raise UserError("not a readable image") from None
    if image.width * image.height > MAX_PIXELS:
        size = f"{image.width} x {image.height}"
        raise UserError(f"{size} is over the limit of {MAX_PIXELS:,} pixels")
    # A camera's JPEG (MPO) may carry a preview or a depth map behind its picture.
    if getattr(image, "is_animated", False) and image.format != "MPO":
        raise UserError("it holds several pictures; save each that you want as a file of its own")
    return image


def is_deep(image: Image.Image) -> bool:
    """Return whether an image is grey and has more than 8 bits."""
    return image.mode.startswith(("I", "F"))


def is_deep_colour(image: Image.Image) -> bool:
    """Return whether an image has 16-bit colour, of which Pillow reads only the upper 8 bits.

    Call this before the pixels are loaded, since loading discards that information.
    """
    stored_deep = any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))
    return stored_deep and not is_deep(image) and image.format in ("PNG", "TIFF")


def is_grey(image: Image.Image) -> bool:
    return is_deep(image) or image.mode in ("1", "L", "LA")


def flattened(image: Image.Image, to_8_bits: Scaling, changes: Counter[str]) -> Image.Image:
    """Return the image turned upright, in 8 bits, and with its transparent parts made white.

    ``changes`` counts the images that lose information, by the wording of the note about them.
    """
    if is_deep_colour(image):
        changes["Colour images of 16 bits, of which the upper 8 were read"] += 1
    image = ImageOps.exif_transpose(image)
    if is_deep(image):  # Pillow's own conversion would clip the values at 255
        image = Image.fromarray(to_8_bits(np.asarray(image)))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if image.getchannel("A").getextrema() != (255, 255):
            changes["Images whose transparent parts were made white"] += 1
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return image


def pixels(
    image: Image.Image, size: Size, channels: int, to_8_bits: Scaling, changes: Counter[str]
) -> Array:
    """Return the `flattened` image, stretched to ``size``, as an array with channels last."""
    image = flattened(image, to_8_bits, changes)
    if channels == 1 and not is_grey(image):
        changes["Colour images that were made grey"] += 1
    if image.size != size[::-1]:
        changes[f"Images that were resized to {size[1]} x {size[0]} pixels"] += 1
    image = image.convert("L" if channels == 1 else "RGB")
    return np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR)).reshape(*size, channels)


def as_image(row: Array) -> Image.Image:
    """Return a stored row, whose channels come last, as a Pillow image."""
    return Image.fromarray(row[..., 0] if row.shape[2] == 1 else row)
