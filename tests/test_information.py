"""Reading users' data loses no information, or else a note says what was dropped or changed."""

import html
import zlib
from pathlib import Path

import archives
import numpy as np
import pytest
from conftest import noisy_images, prepared_from
from PIL import Image
from sklearn.datasets import load_breast_cancer
from test_own_data import save

from macso.data.splits import split
from macso.runs.spec import Part, Recipe, RunSpec
from macso.system.errors import UserError
from macso.training.build import Network

GREY, LABELS = noisy_images(60, channels=1)
GREY[0, 0, :2, 0] = 0, 255


def save_grey(folder, images, kind="png"):
    for number, (image, label) in enumerate(zip(images, LABELS, strict=False)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[..., 0]).save(folder / f"{label}/{number:02}.{kind}")
    return folder


def twelve_bits(images):
    return (images * (4095 / 255)).round().astype(np.uint16)


@pytest.mark.parametrize(
    ("deep", "kind"),
    [(twelve_bits(GREY), "png"), ((GREY * 8.0 - 1024).astype(np.float32), "tiff")],
)
def test_deep_files_give_the_8_bit_copys_pixels(tmp_path, deep, kind):
    plain = prepared_from(tmp_path, "images", save_grey(tmp_path / "plain", GREY))
    found = prepared_from(tmp_path, "images", save_grey(tmp_path / "deep", deep, kind))
    assert np.array_equal(found.rows("train").inputs, plain.rows("train").inputs)
    assert f"{deep.min():g} is black and {deep.max():g} is white" in found.notes[0]


@pytest.mark.parametrize(
    "deep", [twelve_bits(GREY), twelve_bits(GREY) / 65535, GREY / 100 - 1, GREY.astype(int) - 1000]
)
def test_deep_arrays_give_the_8_bit_copys_pixels(tmp_path, deep):
    np.savez(tmp_path / "set.npz", x=deep, y=LABELS)
    found = prepared_from(tmp_path, "arrays", tmp_path / "set.npz")
    assert np.array_equal(found.rows("train").inputs, GREY)


def test_deep_images_get_the_8_bit_copys_corruptions(tmp_path):
    found = []
    for name, images in (("plain.npz", GREY), ("deep.npz", twelve_bits(GREY))):
        np.savez(tmp_path / name, x=images, y=LABELS, x_test=images, y_test=LABELS)
        shifted = prepared_from(tmp_path, "generated", None, clean=("arrays", tmp_path / name))
        found.append(shifted.rows("generated_blur/3").inputs)
    assert np.array_equal(*found)


def test_noise_beyond_1_does_not_change_the_scale(tmp_path):
    noisy = GREY / 255 + np.random.default_rng(0).normal(0, 0.45, GREY.shape)
    np.savez(tmp_path / "set.npz", x=GREY / 255, y=LABELS, x_test=noisy, y_test=LABELS)
    found = prepared_from(tmp_path, "arrays", tmp_path / "set.npz").rows("test").inputs
    assert noisy.max() > 2 and np.array_equal(found, (255 * noisy.clip(0, 1)).round())


def test_folders_of_two_depths_are_refused(tmp_path):
    save_grey(tmp_path / "set/train", twelve_bits(GREY)), save_grey(tmp_path / "set/test", GREY)
    with pytest.raises(UserError, match="save them alike"):
        prepared_from(tmp_path, "images", tmp_path / "set")


def test_a_split_within_a_folder_of_its_own_name(tmp_path):
    names = [f"seg_{s}/seg_{s}/{c}/1.png" for s in ("train", "test") for c in "ab"]
    assert prepared_from(tmp_path, "images", save(tmp_path / "set", names)).classes == ["a", "b"]


def test_a_hot_pixel_does_not_squeeze_the_rest(tmp_path):
    deep = twelve_bits(noisy_images(900, channels=1)[0])
    deep[5, 5, 5] = 65535
    np.savez(tmp_path / "set.npz", x=deep, y=np.arange(900) % 3)
    found = prepared_from(tmp_path, "arrays", tmp_path / "set.npz")
    assert len(np.unique(found.rows("train").inputs)) > 250 and "clipped" in found.notes[-1]


def test_test_and_shifted_sets_take_the_training_range_and_the_report_says_so(project):
    deep = twelve_bits(GREY)
    save_grey(Path("set/train"), deep), save_grey(Path("set/test"), deep[:30] // 2)
    save_grey(Path("dark"), deep[:30] // 2), Path("dark/0/notes.txt").touch()
    project.configure({"methods": "nll"}, {"source": "set", "shifts": {"dark": "dark"}}).run()
    rows = [row for row in project.table("metrics.csv") if row["metric"] == "nll"]
    test, shift = ([r["value"] for r in rows if r["split"] == name] for name in ("test", "shift"))
    assert (
        test == shift
        and prepared_from(Path("d"), "images", Path("set")).rows("test").inputs.max() <= 128
    )
    page = html.unescape(project.page())
    assert "In the shifted set dark/1: Files skipped" in page and page.count("4095 is white") == 2


def test_only_data_that_the_first_release_read_otherwise_gets_new_runs(project):
    def decoding(inputs):
        np.savez("toy.npz", x=inputs, y=LABELS)
        return project.plan().experiments[0].search_runs[0].code.decoding

    assert decoding(GREY) is decoding(GREY / 255) is decoding(GREY.astype(float)) is None
    assert decoding(GREY / 4000) and decoding(GREY.reshape(60, -1))
    for name, images in (("plain", GREY), ("deep", twelve_bits(GREY))):
        project.configure(toy={"source": str(save_grey(Path(name), images))})
        assert (project.plan().experiments[0].source.decoding is None) == (name == "plain")


def test_breast_cancer_features_as_they_come(project):
    x, y = load_breast_cancer(return_X_y=True)
    np.savez("toy.npz", x=x, y=y)
    project.configure({"methods": "nll"}, {"epochs": 30, "model": {"width": 256}}).run()
    assert project.value("nll", "accuracy")[0] > 0.9 and "standardised" in project.page()


def network(data, **recipe):
    return Network(RunSpec(Part("macso.models.mlp:mlp"), Recipe(**recipe), Part("")), data, None)


@pytest.fixture
def features(tmp_path):
    x = np.random.default_rng(0).normal([5, -300, 2], [1, 40, 0], (60, 3))
    np.savez(tmp_path / "set.npz", x=x, y=LABELS)
    return prepared_from(tmp_path, "arrays", tmp_path / "set.npz")


def test_features_are_standardised_on_the_training_rows_alone_or_as_given(features):
    rows = split(features, 0, None, 0.1).train
    x, measured = rows.inputs[rows.places], network(features).standardiser
    assert measured.mean.tolist() == pytest.approx(x.mean(0))
    assert measured.settings["std"] == pytest.approx([*x.std(0)[:2], 0], rel=1e-5)
    given = network(features, mean=(1, 2, 3), std=(4,)).standardiser
    assert (given.mean.tolist(), given.std.tolist()) == ([1, 2, 3], [4])


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [({"flip": True}, "flip does not apply"), ({"mean": (1, 2)}, "each of 3 features")],
)
def test_a_setting_that_does_not_apply_to_features(features, recipe, cause):
    with pytest.raises(UserError, match=cause):
        network(features, **recipe)


@pytest.mark.parametrize(
    ("arrays", "options", "cause"),
    [
        ({"x": GREY, "y": LABELS - 1}, {}, "the label '-1' usually marks"),
        ({"x": GREY, "y": np.array(["", "a", "b"])[LABELS]}, {}, "usually marks"),
        ({"x": GREY // 128, "y": LABELS}, {}, "all are black"),
        ({"x": GREY[:, :3], "y": LABELS}, {}, "unclear where the channels are"),
        ({"x": GREY[:, 0, :, 0], "y": LABELS}, {"image_size": 8}, "do not apply"),
        ({"x": GREY[:, 0, :, 0] / 9 + 1.7e9, "y": LABELS}, {}, "too large for float32"),
        ({"x": GREY * 9.1, "y": LABELS, "x_test": GREY, "y_test": LABELS}, {}, "save them alike"),
        ({"x": GREY * 9.1, "y": LABELS, "x_test": GREY / 255, "y_test": LABELS}, {}, "one scale"),
        ({"x": GREY, "y": LABELS, "x_test": GREY * 16.0, "y_test": LABELS}, {}, "one scale"),
    ],
)
def test_arrays_that_would_be_misread_are_refused(tmp_path, arrays, options, cause):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(UserError, match=cause):
        prepared_from(tmp_path, "arrays", tmp_path / "set.npz", **options)


def test_labels_of_plus_and_minus_1_are_two_classes(tmp_path):
    np.savez(tmp_path / "set.npz", x=GREY, y=np.where(LABELS, 1, -1))
    found = prepared_from(tmp_path, "arrays", tmp_path / "set.npz")
    assert found.classes == ["-1", "1"] and "read as two classes" in found.notes[0]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (
            [f"train/{c}/{k}/1.png" for c in "ab" for k in ("images", "masks")],
            "all hold the folders",
        ),
        (["a/images/1.png", "a/masks/1.png", "b/images/1.png"], "masks beside images"),
        (["train/images/1.png", "train/labels/1.png"], "masks beside images"),
        (["a/1.png", "a/1_mask.png", "b/1.png"], "seems to be the mask of"),
        (
            ["training_shoe/red/1.png", "training_shoe/blue/1.png", "boot/1.png"],
            "a split or a class",
        ),
        (["train/fast/1.png", "train/slow/1.png", "bus/red/1.png"], "a split or a class"),
        (["training_shoe/a/1.png", "test_tube/a/1.png", "boot/a/1.png"], "a split or a class"),
        (["-1/1.png", "0/1.png", "1/1.png"], "usually marks"),
    ],
)
def test_folders_that_would_be_misread_are_refused(tmp_path, names, cause):
    with pytest.raises(UserError, match=cause):
        prepared_from(tmp_path, "images", save(tmp_path / "set", names))


@pytest.mark.parametrize("kind", ["tiff", "gif"])
def test_a_file_of_several_pictures_is_refused(tmp_path, kind):
    folder = save(tmp_path / "set", ["a/1.png", "b/1.png"])
    first, second = (Image.fromarray(image[..., 0]) for image in GREY[:2])
    first.save(folder / f"a/stack.{kind}", save_all=True, append_images=[second])
    with pytest.raises(UserError, match=f"stack.{kind}: it holds several pictures"):
        prepared_from(tmp_path, "images", folder)


def colour_png(values):
    """Return a colour PNG file with 16 bits per channel, which Pillow cannot write."""

    def chunk(kind, body):
        return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    header = (8).to_bytes(4) * 2 + bytes([16, 2, 0, 0, 0])
    lines = b"".join(b"\0" + line.astype(">u2").tobytes() for line in values)
    parts = chunk(b"IHDR", header), chunk(b"IDAT", zlib.compress(lines)), chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)


def test_deep_colour_is_read_only_where_its_upper_bits_hold_the_picture(tmp_path):
    def read(factor):
        for name, image in zip("ab", noisy_images(2)[0], strict=True):
            (tmp_path / f"set/{name}").mkdir(parents=True, exist_ok=True)
            (tmp_path / f"set/{name}/1.png").write_bytes(colour_png(image.astype(int) * factor))
        return prepared_from(tmp_path, "images", tmp_path / "set")

    assert "the upper 8 were read: 2" in read(257).notes[0]
    with pytest.raises(UserError, match="use only the lower ones"):
        read(16)


@pytest.mark.parametrize("zipped", [False, True])
def test_what_is_left_out_or_merged_is_noted(tmp_path, zipped):
    names = ["seg_train/a/1.png", "seg_train/b/more/1.png", "seg_pred/1.png"]
    source = save(tmp_path / "set", [*names, "seg_test/a/1.png", "seg_test/b/1.png"])
    (source / "seg_train/empty").mkdir()
    if zipped:
        members = {
            str(path.relative_to(source)): path.read_bytes() for path in source.rglob("*.png")
        }
        (source := tmp_path / "set.zip").write_bytes(
            archives.zipped(members | {"seg_train/empty/": b""})
        )
    found = prepared_from(tmp_path, "images", source, image_size=4, channels=1)
    for said in (
        "seg_pred/1.png",
        "seg_train/empty",
        "b/more/1.png",
        "made grey: 4",
        "4 x 4 pixels: 4",
    ):
        assert said in " ".join(found.notes)
    assert found.classes == ["a", "b"]
