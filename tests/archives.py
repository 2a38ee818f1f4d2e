"""Tiny archives in the official layouts, and a loopback server for them."""

import gzip
import hashlib
import io
import pickle
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from conftest import noisy_images
from PIL import Image
from scipy.io import savemat

WNIDS = ["n02124075", "n04067472", "n01443537"]  # unsorted, as in the real file
GROUPS = ["alt.atheism", "comp.graphics", "sci.space"]
TEST_ROWS = 30


def written(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def tar(members, compression=""):
    def write(stream):
        with tarfile.open(fileobj=stream, mode=f"w:{compression}") as archive:
            for name, content in members.items():
                (entry := tarfile.TarInfo(name)).size = len(content)
                archive.addfile(entry, io.BytesIO(content))

    return written(write)


def zipped(members):
    def write(stream):
        with zipfile.ZipFile(stream, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return written(write)


def picture(pixels, **options):
    """Return an image as a PNG file, so that its pixels do not depend on a JPEG library."""
    return written(lambda stream: Image.fromarray(pixels).save(stream, "PNG", **options))


def npy(array):
    return written(lambda stream: np.save(stream, array))


def _batch(rows, seed, key):
    images, labels = noisy_images(rows, size=32, seed=seed)
    planes = images.transpose(0, 3, 1, 2).reshape(rows, -1)
    return pickle.dumps({"data": planes, key: labels.tolist(), "coarse_labels": [0] * rows}, 2)


def cifar10():
    members = {f"data_batch_{n}": _batch(12, n, "labels") for n in range(1, 6)}
    members["test_batch"] = _batch(TEST_ROWS, 0, "labels")
    members["batches.meta"] = pickle.dumps({"label_names": ["airplane", "bird", "cat"]}, 2)
    return {f"cifar-10-batches-py/{name}": content for name, content in members.items()}


def cifar100():
    members = {"train": _batch(60, 7, "fine_labels"), "test": _batch(TEST_ROWS, 8, "fine_labels")}
    members["meta"] = pickle.dumps({"fine_label_names": ["apple", "baby", "bear"]}, 2)
    return {f"cifar-100-python/{n}": c for n, c in (members | {"file.txt~": b""}).items()}


def cifar_c(root, seed):
    """Return the files of a CIFAR-C archive, in which severity s adds s to the first pixel."""
    images, labels = noisy_images(TEST_ROWS, size=32, seed=seed)
    blocks = np.concatenate([images] * 5)
    blocks[:, 0, 0, 0] = np.repeat([1, 2, 3, 4, 5], TEST_ROWS)
    members = {"fog": blocks, "labels": np.tile(labels, 5).astype(np.uint8), "snow": blocks // 2}
    return {f"{root}/{name}.npy": npy(array) for name, array in members.items()}


def svhn(rows, seed):
    images, digits = noisy_images(rows, classes=10, size=32, seed=seed)
    arrays = {"X": images.transpose(1, 2, 3, 0), "y": np.where(digits, digits, 10)[:, None]}
    return written(lambda stream: savemat(stream, arrays))


def tiny_imagenet():
    """Return the files. An image's bright row is at its class's index among the sorted wnids."""
    members, lines = {"wnids.txt": "\n".join(WNIDS), "test/images/test_0.JPEG": b"unlabelled"}, []
    for n, (image, label) in enumerate(zip(*noisy_images(60, size=16), strict=True)):
        wnid = sorted(WNIDS)[label]
        members[f"train/{wnid}/images/{wnid}_{n}.JPEG"] = picture(image if n else image[..., 0])
    for n, (image, label) in enumerate(zip(*noisy_images(12, size=16, seed=1), strict=True)):
        members[f"val/images/val_{n}.JPEG"] = picture(image)
        lines.append(f"val_{n}.JPEG\t{sorted(WNIDS)[label]}\t0\t0\t9\t9\n")
    members["val/val_annotations.txt"] = "".join(lines)
    return {f"tiny-imagenet-200/{name}": content for name, content in members.items()}


def tiny_imagenet_c():
    members = {"Tiny-ImageNet-C/frost/1/n00000001/test_0.JPEG": b"of a surplus class"}
    for severity in (3, 1, 5, 2, 4):
        for n, (image, label) in enumerate(zip(*noisy_images(12, size=16, seed=2), strict=True)):
            image[0, 0, 0] = severity
            name = f"Tiny-ImageNet-C/frost/{severity}/{sorted(WNIDS)[label]}/test_{n}.JPEG"
            members[name] = picture(image)
    return members


def mendeley():
    members = {
        "chest_xray/.DS_Store": b"",
        "chest_xray/train/NORMAL/NORMAL2-IM-1427-0001.jpeg": b"x",
    }
    for split, rows in (("train", 40), ("test", 12)):
        for n, (image, label) in enumerate(zip(*noisy_images(rows, 2, 32, seed=rows), strict=True)):
            folder = f"chest_xray/{split}/{['NORMAL', 'PNEUMONIA'][label]}"
            members[f"{folder}/{n}.jpeg"] = picture(image if n == 1 else image[..., 0])
            members[f"__MACOSX/{folder}/._{n}.jpeg"] = b"not an image"
    return members


def newsgroups(root="20_newsgroups"):
    """Return the posts. Each has a unique word, and a word that its whole group shares."""
    posts = {
        f"{root}/{group}/{n}": f"Newsgroups: {group}\nXref: x\n\nTopic{k}, caf\xe9 only{k}x{n}!"
        for k, group in enumerate(GROUPS)
        for n in range(30)
    }
    return {name: post.encode("latin-1") for name, post in posts.items()}


def glove():
    words = ['"', "null", "topic0", "topic1", "topic2"]
    lines = [
        " ".join([word, *(str(int(i == k)) for i in range(100))]) for k, word in enumerate(words)
    ]
    return {"glove.6B.100d.txt": "\n".join(lines), "glove.6B.50d.txt": "other"}


def idx(array):
    return gzip.compress(
        bytes([0, 0, 8, array.ndim])
        + np.array(array.shape, ">i4").tobytes()
        + array.astype(np.uint8).tobytes()
    )


def official():
    """Return the content of every downloadable file, by its name."""
    files = {
        "cifar-10-python.tar.gz": tar(cifar10(), "gz"),
        "cifar-100-python.tar.gz": tar(cifar100(), "gz"),
        "CIFAR-10-C.tar": tar(cifar_c("CIFAR-10-C", 0)),
        "CIFAR-100-C.tar": tar(cifar_c("CIFAR-100-C", 8) | {"CIFAR-100-C/README.txt": b""}),
        "train_32x32.mat": svhn(60, 0),
        "test_32x32.mat": svhn(TEST_ROWS, 1),
        "tiny-imagenet-200.zip": zipped(tiny_imagenet()),
        "Tiny-ImageNet-C.tar": tar(tiny_imagenet_c()),
        "ChestXRay2017.zip": zipped(mendeley()),
        "20news-19997.tar.gz": tar(newsgroups(), "gz"),
        "glove.6B.zip": zipped(glove()),
    }
    for split, rows in (("train", 60), ("t10k", TEST_ROWS)):
        images, labels = noisy_images(rows, 10, 28, 1, seed=rows)
        files[f"{split}-images-idx3-ubyte.gz"] = idx(images[..., 0])
        files[f"{split}-labels-idx1-ubyte.gz"] = idx(labels)
    return files


def checksum(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


@contextmanager
def serving(handler):
    """Yield the URL of a server on loopback."""

    class Quiet(handler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Quiet) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def serve(files):
    """Serve files on loopback, ignoring ranges. A list gives a reply for each request in turn."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if (content := files.get(self.path[1:])) is None:
                return self.send_error(404)
            length = len(content[-1] if isinstance(content, list) else content)
            self.send_response(200)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(content.pop(0) if isinstance(content, list) else content)

    return serving(Handler)
