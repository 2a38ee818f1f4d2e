"""Users' image folders and arrays, and how they are split."""

import archives
import numpy as np
import pytest
from conftest import noisy_images, prepared_from
from PIL import Image

from macso.data.splits import split
from macso.system.errors import UserError


def save(folder, names):
    for name, image in zip(names, noisy_images(len(names))[0], strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / name, "PNG")
    return folder


def test_every_mode_size_and_rotation_gives_the_same_picture(tmp_path):
    upright = np.zeros((16, 16), np.uint8)
    upright[:8], upright[8:, :8] = 255, 128
    base, cat = Image.fromarray(upright), save(tmp_path / "pets", ["dog/0.png"]) / "cat"
    cat.mkdir()
    (exif := Image.Exif())[0x0112] = 6
    base.rotate(90).save(cat / "turned.JPG", exif=exif, quality=100)
    base.resize((64, 32), Image.NEAREST).convert("RGB").save(cat / "large.bmp")
    base.convert("P").save(cat / "palette.gif")
    base.convert("CMYK").save(cat / "print.tiff")
    Image.fromarray(upright.astype(np.uint16) * 257).save(cat / "deep.PNG")
    clear = Image.merge("LA", [Image.new("L", base.size), base.point(lambda value: 255 - value)])
    clear.save(cat / "clear.png")
    for junk in ("._turned.JPG", ".DS_Store", "Thumbs.db", "notes.txt"):
        (cat / junk).write_text("junk")
    data = prepared_from(tmp_path, "images", cat.parent, image_size=16, channels=3)
    rows = data.rows("train")
    assert (data.classes, rows.labels.tolist()) == (["cat", "dog"], [0] * 6 + [1])
    assert np.abs(rows.inputs[:6] - upright[..., None].astype(int)).mean((1, 2, 3)).max() < 4
    assert "1 (such as cat/notes.txt)" in data.notes[0]


def test_split_folders_in_any_letter_case_and_copies_across_them(tmp_path):
    names = [
        f"{s}/{c}/{n}.png"
        for s, cs in [("Train", "ab"), ("seg_VALID", "AB"), ("test", "ab")]
        for c in cs
        for n in "12"
    ]
    folder = save(tmp_path / "set/inner", names)
    (folder / "test/a/1.png").write_bytes((folder / "Train/a/2.png").read_bytes())
    data = prepared_from(tmp_path, "images", folder.parent)
    assert [rows.labels.tolist() for rows in split(data, 0, None, 0.1)] == [[0, 0, 1, 1]] * 3
    assert data.notes == [
        "Identical inputs on both sides of a split: 1 (inner/test/a/1.png = inner/Train/a/2.png)."
    ]


def test_train_may_be_a_class(tmp_path):
    folder = save(tmp_path / "set", ["bus/1.png", "train/1.png"])
    # The user has left the archive in the folder after unzipping it.
    (folder / "set.zip").write_bytes(archives.zipped({"set/bus/1.png": b""}))
    assert prepared_from(tmp_path, "images", folder).classes == ["bus", "train"]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["train/a/1.png", "train/b/1.png", "test/c/1.png"], "test has the class 'c'"),
        (["train/a/1.png", "train/b/1.png", "test/a/1.png"], "test lacks the class 'b'"),
        (["val/a/1.png", "test/a/1.png"], "no train split"),
        (["a/1.png", "b/1.png", "loose.png"], "loose.png is in no class's folder"),
        (["a/1.png", "A/1.png"], "but for letter case"),
        (["a/1.png", "a/2.png"], "at least two classes"),
        (["day/a/1.png", "day/b/1.png", "eve/a/1.png", "eve/b/1.png"], "the classes are unclear"),
        (["train/a/1.png", "test1/a/1.png", "test2/a/1.png"], "name the same split"),
        (["a/1.txt"], "found no images"),
    ],
)
def test_a_wrong_layout_is_named(tmp_path, names, cause):
    with pytest.raises(UserError, match=cause):
        prepared_from(tmp_path, "images", save(tmp_path / "set", names))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<html>", "not a readable image"),
        (archives.picture(noisy_images(1)[0][0])[:99], "cannot be read"),
        (b"P5 11000 11000 255 ", "over the limit"),
    ],
)
def test_an_unreadable_image_is_named(tmp_path, content, cause):
    folder = save(tmp_path / "set", ["a/1.png", "b/1.png"])
    (folder / "b/bad.png").write_bytes(content)
    with pytest.raises(UserError, match=f"b/bad.png: .*{cause}"):
        prepared_from(tmp_path, "images", folder)


IMAGES, LABELS = noisy_images(12)


@pytest.mark.parametrize(
    "arrays",
    [
        {"images": IMAGES, "labels": LABELS},
        {"Xtrain": IMAGES.transpose(0, 3, 1, 2), "y_train": LABELS[:, None].astype(float)},
        {"train_images": IMAGES / 255, "train_labels": np.array(["ant", "bee", "cow"])[LABELS]},
    ],
)
def test_arrays_as_people_save_them(tmp_path, arrays):
    np.savez(tmp_path / "set.npz", **arrays)
    rows = prepared_from(tmp_path, "arrays", tmp_path / "set.npz").rows("train")
    assert np.array_equal(rows.inputs, IMAGES) and np.array_equal(rows.labels, LABELS)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": IMAGES, "x_train": IMAGES, "y": LABELS}, "are both the train inputs"),
        ({"arr_0": IMAGES}, "but found arr_0"),
        ({"images": IMAGES, "labels": LABELS[:5]}, "12 inputs but 5 labels"),
        ({"images": IMAGES, "labels": np.eye(3)[LABELS]}, "one whole number or name per row"),
        ({"images": IMAGES, "labels": LABELS.astype(object)}, "holds Python objects"),
    ],
)
def test_wrong_arrays_are_named(tmp_path, arrays, cause):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(UserError, match=cause):
        prepared_from(tmp_path, "arrays", tmp_path / "set.npz")


def test_splits_are_seeded_stratified_and_keep_copies_together(tmp_path):
    images, labels = noisy_images(200)[0], np.repeat([0, 1], [150, 50])
    np.savez(tmp_path / "set.npz", images=images, labels=labels)
    data = prepared_from(tmp_path, "arrays", tmp_path / "set.npz")
    first, again, other = (split(data, seed, None, 0.25) for seed in (0, 0, 1))
    assert [np.bincount(rows.labels).tolist() for rows in first] == [[90, 30], [30, 10], [30, 10]]
    assert sorted(np.concatenate([rows.places for rows in first])) == list(range(200))
    assert list(first.val.places) == list(again.val.places) != list(other.val.places)
    assert list(first.test.places) == list(other.test.places)
    assert [len(rows.labels) for rows in split(data, 0, 80, 0.25)] == [60, 20, 40]

    np.savez(tmp_path / "set.npz", images=np.concatenate([images] * 2), labels=np.tile(labels, 2))
    train, val, test = split(prepared_from(tmp_path, "arrays", tmp_path / "set.npz"), 0, None, 0.25)
    assert not np.isin(train.hashes, [*val.hashes, *test.hashes]).any()
