"""Writes scribbles/, a folder of images that are no piece of clothing."""

import random
from pathlib import Path

from PIL import Image, ImageDraw

random.seed(0)
Path("scribbles").mkdir(exist_ok=True)
for number in range(500):
    image = Image.new("L", (28, 28))
    points = [(random.randrange(3, 25), random.randrange(3, 25)) for _ in range(5)]
    ImageDraw.Draw(image).line(points, fill=255, width=random.randint(2, 4))
    image.save(f"scribbles/{number}.png")
