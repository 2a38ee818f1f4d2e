"""The readers of the catalogue's data sets: their traps, and their output on real files."""

import pickle
import re
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import archives
import numpy as np
import pytest
from conftest import noisy_images, prepared_from
from PIL import Image

from macso.data.formats import FORMATS
from macso.data.members import Members
from macso.data.prepare import prepare
from macso.data.readers import cifar_c
from macso.data.readers.newsgroups import body
from macso.data.source import Origin, Source, content_digest
from macso.data.splits import split
from macso.system.errors import UserError
from macso.system.files import digest

CLEAN = {"cifar10-c": "cifar10", "cifar100-c": "cifar100", "tiny-imagenet-c": "tiny-imagenet"}
FASHION = Path("/usr/share/datasets/fashion-mnist")


@pytest.fixture(scope="module")
def official(tmp_path_factory):
    folder = tmp_path_factory.mktemp("official")
    for name, content in archives.official().items():
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture
def read(official, tmp_path):
    def prepared(kind, path=official, **options):
        clean = (CLEAN[kind], official) if kind in CLEAN else None
        size = {"image_size": 32, "channels": 1} if kind == "mendeley" else {}
        return prepared_from(tmp_path, kind, path, clean, glove=official, **size | options)

    return prepared


def unpacked(folder, members):
    for name, content in members.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def content(data):
    rows = {block: data.rows(block) for block in data.blocks}
    return digest(
        data.classes, {b: [r.hashes.tolist(), r.labels.tolist()] for b, r in rows.items()}
    )


def bright_rows(rows, classes):
    step = rows.inputs.shape[1] // classes
    return rows.inputs[:, : step * classes : step].mean((2, 3)).argmax(1)


def test_cifar_rows_are_planes_and_labels_are_fine(read):
    for kind, seed in (("cifar10", 0), ("cifar100", 8)):
        rows, (images, labels) = read(kind).rows("test"), noisy_images(30, size=32, seed=seed)
        assert np.array_equal(rows.inputs, images) and np.array_equal(rows.labels, labels)


def test_svhn_label_10_is_the_digit_0(read):
    rows, (images, digits) = read("svhn").rows("train"), noisy_images(60, 10, 32)
    assert np.array_equal(rows.inputs, images) and np.array_equal(rows.labels, digits)


def test_wnids_are_sorted_and_val_is_joined_by_name(read):
    data, shifted = read("tiny-imagenet"), read("tiny-imagenet-c")
    assert data.classes == sorted(archives.WNIDS) != archives.WNIDS
    for rows in (data.rows("test"), shifted.rows("frost/1")):  # the second has a surplus class
        assert len(rows.labels) == 12 and np.array_equal(bright_rows(rows, 3), rows.labels)


@pytest.mark.parametrize(("kind", "name"), [("cifar10-c", "fog"), ("tiny-imagenet-c", "frost")])
def test_severities_are_in_order(read, kind, name):
    firsts = [set(read(kind).rows(f"{name}/{s}").inputs[:, 0, 0, 0]) for s in range(1, 6)]
    assert firsts == [{1}, {2}, {3}, {4}, {5}]


def test_xrays_skip_macosx_the_dropped_and_kaggles_second_tree(read, tmp_path):
    twice = {f"chest_xray/{name}": file for name, file in archives.mendeley().items()}
    (kaggle := tmp_path / "archive.zip").write_bytes(archives.zipped(archives.mendeley() | twice))
    for data in (read("mendeley"), read("mendeley", kaggle)):
        assert [len(data.rows(block).labels) for block in ("train", "test")] == [40, 12]


def test_the_vocabulary_is_of_training_bodies_alone(read):
    data = read("20newsgroups")
    lengths = {block: set((data.rows(block).inputs > 0).sum(1)) for block in data.blocks}
    assert lengths == {"train": {3}, "val": {2}, "test": {2}}
    test = data.rows("test")
    assert np.array_equal(data.embeddings()[test.inputs[:, -2]].argmax(1) - 2, test.labels)


@pytest.mark.parametrize(
    ("kind", "members"),
    [
        ("cifar10", archives.cifar10),
        ("cifar100", archives.cifar100),
        ("tiny-imagenet", archives.tiny_imagenet),
        ("mendeley", archives.mendeley),
        ("20newsgroups", lambda: archives.newsgroups("20_newsgroup")),
        ("cifar10-c", lambda: archives.cifar_c("CIFAR-10-C", 0)),
    ],
)
def test_a_folder_or_the_one_above_reads_as_the_archive(read, tmp_path, kind, members):
    above = unpacked(tmp_path / "mine", members())
    for path in (above, min(path for path in above.iterdir() if path.name != "__MACOSX")):
        assert content(read(kind, path)) == content(read(kind))


def test_ucis_zip_reads_as_the_archive_inside(read, tmp_path):
    inner = {"20_newsgroups.tar.gz": archives.tar(archives.newsgroups(), "gz"), "readme.html": ""}
    (path := tmp_path / "20news-19997.tar.gz").write_bytes(archives.zipped(inner))
    assert content(read("20newsgroups", path)) == content(read("20newsgroups"))


class Payload:
    def __reduce__(self):
        return print, ("this must not run",)


def without(members, part):
    return {name: file for name, file in members.items() if part not in name}


FULL_SIZE = {"data": np.zeros((10_000, 1), np.uint8), "labels": []}
DAMAGED = {
    "lies outside its folder": (
        "cifar10",
        lambda: archives.tar(archives.cifar10() | {"../x": b""}),
    ),
    "test_batch not found": ("cifar10", lambda: archives.tar(without(archives.cifar10(), "test_"))),
    "cannot be read": ("cifar10", lambda: archives.tar(archives.cifar10(), "gz")[:9000]),
    "asks for builtins.print": (
        "cifar10",
        lambda: archives.tar({"test_batch": pickle.dumps(Payload())} | archives.cifar10()),
    ),
    "test_batch differs from the official file": (
        "cifar10",
        lambda: archives.tar({"test_batch": pickle.dumps(FULL_SIZE)} | archives.cifar10()),
    ),
    "frost/2 has 3 images of n01443537": (
        "tiny-imagenet-c",
        lambda: archives.tar(without(archives.tiny_imagenet_c(), "2/n01443537/test_0")),
    ),
    "not the clean set's test labels": (
        "cifar10-c",
        lambda: archives.tar({"labels.npy": archives.npy(np.zeros(150))}),
    ),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_source_is_named_and_leaves_nothing(read, tmp_path, cause):
    kind, make = DAMAGED[cause]
    (path := tmp_path / "mine.tar").write_bytes(make())
    with pytest.raises(UserError, match=f"mine.tar: .*{cause}"):
        read(kind, path)
    assert (
        not list(tmp_path.glob(f"prepared/{kind}-????????????")) and not (tmp_path / "x").exists()
    )


def test_cut_arrays_are_decoded_again(read):
    before = content(data := read("svhn"))
    (data.folder / "0.bin").write_bytes(b"")
    assert content(read("svhn")) == before and read("svhn").rows("train").inputs.any()


def test_generated_corruptions_are_seeded_and_grow_with_severity(official, tmp_path):
    mini = "fashion-mnist", official
    first, second = (prepared_from(tmp_path / n, "generated", None, mini) for n in "ab")
    clean = prepared_from(tmp_path, *mini).rows("test").inputs.astype(float)
    assert content(first) == content(second) and len(first.blocks) == 25
    spreads = [first.rows(block).inputs.std() for block in first.blocks[2::5]]
    assert {block.split("/")[0] for block in first.blocks} == set(FORMATS["generated"].corruptions)
    assert tuple(cifar_c.MD5) == FORMATS["cifar10-c"].corruptions
    assert spreads == pytest.approx([63.8, 20.9, 23.6, 19.6, 55.0], abs=0.3)
    for name in ("noise", "blur", "contrast", "pixelation", "jpeg"):
        blocks = [first.rows(f"generated_{name}/{severity}").inputs for severity in range(1, 6)]
        assert (np.diff([0, *(np.abs(block - clean).mean() for block in blocks)]) > 0).all(), name


def test_fashion_mini_is_small_and_cut_from_the_real_set(read):
    folder = FORMATS["fashion-mini"].packaged
    mini = read("fashion-mini", folder)
    assert sum(path.stat().st_size for path in folder.iterdir()) < 6e6
    assert [set(np.bincount(mini.rows(b).labels)) for b in ("train", "test")] == [{800}, {400}]
    if FASHION.exists():
        real = read("fashion-mnist", FASHION)
        assert real.official and np.isin(mini.rows("test").hashes, real.rows("test").hashes).all()


@pytest.mark.heavy
@pytest.mark.slow
def test_real_cifar10(read, real_data):
    data = read("cifar10", real_data)
    train = data.rows("train")
    assert data.official and train.labels[:10].tolist() == [6, 9, 9, 4, 1, 1, 2, 7, 8, 3]
    assert train.inputs.mean((0, 1, 2)) / 255 == pytest.approx(
        [0.49140, 0.48216, 0.44653], abs=1e-5
    )
    assert [len(rows.labels) for rows in split(data, 0, None, 0.1)] == [45_000, 5000, 10_000]
    shutil.rmtree(data.folder)


@pytest.mark.heavy
def test_real_newsgroups(official, real_data, tmp_path):
    (vectors := tmp_path / "glove.6B.100d.txt").write_text("the" + " 1" * 100)
    data = prepared_from(tmp_path, "20newsgroups", real_data, glove=vectors)
    assert [len(rows.labels) for rows in split(data, 0, None, 0.1)] == [15_098, 900, 3999]
    assert data.embeddings().shape == (20_000, 100) and data.embeddings()[1].all()  # the commonest
    archive = real_data / "20news-19997.tar.gz"
    bodies = [body(post()) for _, post in Members({archive.name: archive}, ("*.*/*",))]
    assert not any(
        re.match("(Xref|Path|Newsgroups): .*\n(Path|Newsgroups|From): ", b) for b in bodies
    )
    assert (len(bodies), sum(not text.strip() for text in bodies)) == (19_997, 41)


def test_real_tiny_imagenet(read, real_data):
    data = read("tiny-imagenet", path := real_data / "tiny-imagenet-200-slice.zip")
    assert (data.shape, data.classes[0], data.official) == ([64, 64, 3], "n01641577", False)
    with zipfile.ZipFile(path) as archive:
        names = sorted(name for name in archive.namelist() if "/val/images/" in name)
        images = [Image.open(archive.open(name)) for name in names]
        assert sum(image.mode == "L" for image in images) == 9
        assert np.array_equal(data.rows("test").inputs, [image.convert("RGB") for image in images])


def test_real_xrays(read, real_data):
    data = read("mendeley", real_data / "ChestXRay2017-slice.zip")
    assert [np.bincount(data.rows(b).labels).tolist() for b in ("train", "test")] == [
        [5, 7],
        [4, 4],
    ]


@pytest.mark.slow
def test_no_header_is_left_in_the_real_newsgroups_texts(real_data, tmp_path):
    origin = Origin("20newsgroups", "", "here", real_data / "20news-19997.tar.gz")
    data = prepare(Source((replace(origin, content=content_digest(origin.files())),), tmp_path))
    texts = data.texts()
    headers = re.compile(r"(?im)^\W*(newsgroups|xref|followup-to|path):")
    assert not any(headers.search(texts[number]) for number in range(19_997))
