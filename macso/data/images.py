"""Image files as 8-bit pixels of one size."""

import io
import warnings

import numpy as np
from PIL import Image, ImageOps

from macso.data.prepared import Array
from macso.errors import UserError

# Not all that Pillow opens: some of its formats run outside programs.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
SUFFIXES = tuple(s for s, kind in Image.registered_extensions().items() if kind in FORMATS)
MAX_PIXELS = 100_000_000


def open_image(content: bytes) -> Image.Image:
    """Reads the header only."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(content), formats=FORMATS)
    except Image.UnidentifiedImageError:
        raise UserError("not a readable image") from None
    if image.width * image.height > MAX_PIXELS:
        raise UserError(
            f"{image.width} x {image.height} is over the limit of {MAX_PIXELS:,} pixels"
        )
    return image


def pixels(image: Image.Image, size: tuple[int, int], channels: int) -> Array:
    """Upright, on white where it is transparent, and stretched to ``size`` (height, width)."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these
        full = 1 if image.mode == "F" else 65535
        values = np.asarray(image, np.float64) / full
        if not 0 <= values.min() <= values.max() <= 1:
            raise UserError(f"has values outside 0 to {full}; save it with 8 or 16 bits")
        image = Image.fromarray((values * 255).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("L" if channels == 1 else "RGB")
    return np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR)).reshape(*size, channels)
