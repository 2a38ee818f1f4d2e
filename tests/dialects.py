"""Writes made-up tables in many dialects of CSV, and knows what each cell means."""

import csv
import io
import math
from dataclasses import dataclass

WORDS = [
    *("Oslo", "a,b", "x;y", "p|q", "tab\there", 'say "hi"', '"quoted"', '5 ft 3"', "5'9"),
    *("two\nlines", "#1", "# of", "=SUM(A1)", "Köln", "東京", "1 - 10%", "a\\b", "None", "it's"),
]
NAMES = ["age", "# of visits", "blood\npressure", "Kurt.maxis", "Kurt.Maxis", "a,b", "Größe", "x y"]
GAPS = ["", "NA", ".", "?", "n/a", "NULL"]


@dataclass
class Written:
    text: bytes
    columns: dict  # by name, each row's number (NaN for a gap) or word
    labels: list
    lines: list  # the line on which each row starts
    separator: str
    ending: str


def _number(rng, style, mark):
    """Return a number and its spelling. It has two decimals, so its marks are never ambiguous."""
    if rng.random() < 0.1:
        return math.nan, rng.choice(GAPS)
    value = round(rng.uniform(-1, 1) * 10 ** rng.randint(0, 5), 2)
    text = f"{value:,.2f}" if style in ("thousands", "spaces", "money") else f"{value:.2f}"
    thousands = " " if style == "spaces" else {".": ",", ",": "."}[mark]
    text = text.translate(str.maketrans({".": mark, ",": thousands}))
    if style == "money":
        text = f"(€{text[1:]})" if text.startswith("-") else f"€{text}"
    return (value / 100, f"{text}%") if style == "percent" else (value, text)


def write_table(rng):
    """Return a random table in a random dialect. ``rng`` is a `random.Random`."""
    rows, mark = rng.randint(30, 60), rng.choice(".,")
    columns, spelt = {}, {}
    for name in rng.sample(NAMES, rng.randint(1, 5)):
        if rng.random() < 0.6:
            style = rng.choice(["plain", "plain", "thousands", "spaces", "percent", "money"])
            columns[name], spelt[name] = zip(
                *(_number(rng, style, mark) for _ in range(rows)), strict=True
            )
        else:
            words = rng.sample(WORDS, rng.randint(2, 4))
            columns[name] = spelt[name] = [rng.choice(words) for _ in range(rows)]
    classes = rng.choice([["yes", "no"], ["01", "001", "020"], ["0", "1"], ["None", "a,b"]])
    spelt["outcome"] = [classes[row % len(classes)] for row in range(rows)]
    order = rng.sample(list(spelt), len(spelt))

    separator, ending = rng.choice(",;\t|"), rng.choice(["\n", "\r\n", "\r"])
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    padding, trailing = rng.choice(["", "", " "]), rng.choice([[], [], [], [""]])

    def line(cells):
        quoted = []
        for cell in cells:
            stream = io.StringIO()
            csv.writer(stream, delimiter=separator, quoting=quoting).writerow([cell, "."])
            quoted.append(stream.getvalue().rpartition(separator)[0])
        return (separator + padding).join([*quoted, *trailing]) + ending

    text = rng.choice(["", "", f"My patients{ending}{ending}", f'Export of "May{ending}'])
    text += line(order)
    lines = []
    for row in range(rows):
        if rng.random() < 0.03:
            text += rng.choice(["", " ", separator * (len(order) - 1)]) + ending
        lines.append(len(text.encode().splitlines()) + 1)
        text += line([spelt[name][row] for name in order])
    text = rng.choice([text, text.removesuffix(ending), text + separator + ending * 2])
    encoded = text.encode(rng.choice(["utf-8", "utf-8-sig"]))
    return Written(encoded, columns, spelt["outcome"], lines, separator, ending)
