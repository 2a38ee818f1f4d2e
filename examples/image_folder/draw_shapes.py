"""Draws a folder of images to try study.yaml on: shapes/CLASS/NUMBER.png."""

import random
from pathlib import Path

from PIL import Image, ImageDraw

random.seed(0)
for name, sides in (("triangle", 3), ("square", 4), ("disc", 40)):
    Path("shapes", name).mkdir(parents=True, exist_ok=True)
    for number in range(100):
        size = random.randint(32, 64)
        image = Image.effect_noise((size, size), 30).convert("RGB")
        circle = size / 2, size / 2, random.uniform(0.35, 0.45) * size
        colour = tuple(random.choices(range(180, 256), k=3))
        ImageDraw.Draw(image).regular_polygon(circle, sides, random.uniform(-20, 20), colour)
        image.save(f"shapes/{name}/{number}.png")
