"""Reads the paediatric chest X-rays of version 2 on Mendeley Data (Kermany et al., 2018)."""

from pathlib import PurePosixPath

from macso.data.members import Members
from macso.data.writer import Writer
from macso.system.errors import UserError

# The paper's 5,216 training images are those of Kaggle's copy, which moves these 16 elsewhere.
DROPPED = {
    *(f"NORMAL2-IM-{n}-0001" for n in (1427, 1430, 1431, 1436, 1437, 1438, 1440, 1442)),
    *(f"person1946_bacteria_{n}" for n in (4874, 4875)),
    "person1947_bacteria_4876",
    *(f"person{1949 + n}_bacteria_{4880 + n}" for n in range(4)),
    "person1954_bacteria_4886",
}
COUNTS = {"train": (1341, 3875), "test": (234, 390)}  # of normal and pneumonia images


def read(members: Members, out: Writer) -> None:
    out.classes = ["NORMAL", "PNEUMONIA"]
    out.size = out.size or (832, 832)
    for name, content in members:
        split, diagnosis, file = name.split("/")
        if split == "test" or PurePosixPath(file).stem not in DROPPED:
            out.add_file(split, content(), out.classes.index(diagnosis))
    counts = {split: (out.labels[split].count(0), out.labels[split].count(1)) for split in COUNTS}
    if any(0 in pair for pair in counts.values()):
        raise UserError(f"a class is missing: the counts of normal and pneumonia are {counts}")
    out.official = counts == COUNTS
