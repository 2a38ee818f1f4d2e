"""Downloads data sets, encoders and pretrained weights.

A data set's download resumes after an interruption and moves on to other mirrors. The file appears
under its final name only once its checksum is right.
"""

import glob
import hashlib
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tqdm import tqdm

from macso.data.formats import ENCODER_FILES, ENCODER_WEIGHTS, Download, Encoding, partial_path
from macso.data.mirror import Mirror, RangeNotSatisfiable, Reply, RequestFailed, ask
from macso.system.errors import UserError
from macso.system.files import atomic, file_digest, write_bytes
from macso.system.locks import locked
from macso.system.phrases import in_bytes


class PartialFile:
    """The bytes of a download that have arrived. Mirrors with equal checksums share this file."""

    def __init__(self, target: Path, checksum: str) -> None:
        self.algorithm, _, self.expected = checksum.partition(":")
        self.name, self.path = target.name, partial_path(target, checksum)
        self.digest, self.size = hashlib.new(self.algorithm), 0
        if self.path.exists():
            with self.path.open("rb") as stream:
                self.digest = hashlib.file_digest(stream, self.algorithm)
                self.size = stream.tell()

    @property
    def is_complete(self) -> bool:
        return self.digest.hexdigest() == self.expected

    def extend(self, reply: Reply) -> None:
        """Append a reply's bytes. A second thread hashes each chunk while the next arrives."""
        title, total = f"downloading {self.name}", reply.total
        bar = tqdm(None, title, total, initial=self.size, unit="B", unit_scale=True, mininterval=10)
        with bar, self.path.open("ab") as stream, ThreadPoolExecutor(1) as hasher:
            hashing = hasher.submit(self.digest.update, b"")
            for chunk in reply.chunks(self.size):
                stream.write(chunk)
                hashing.result()
                hashing = hasher.submit(self.digest.update, chunk)
                self.size += len(chunk)
                bar.update(len(chunk))

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        self.digest, self.size = hashlib.new(self.algorithm), 0


def _take_from(mirror: Mirror, partial: PartialFile, usual_size: int) -> None:
    """Make one request, which either completes the file or raises a `RequestFailed`."""
    before, total = partial.size, None
    try:
        with ask(mirror.url, before) as reply:
            total = reply.total
            # An error page that poses as the file must not spoil the bytes that have arrived.
            if total is not None and total < min(before, usual_size):
                raise RequestFailed("it sent something shorter than the file")
            partial.extend(reply)
    except RangeNotSatisfiable:
        total = before
    if partial.is_complete:
        return
    if total is None or partial.size < total:
        raise RequestFailed(f"the connection broke after {in_bytes(partial.size)}")
    partial.discard()
    # After a resumed download, the wrong bytes may be another mirror's, so allow one retry.
    final = not before or mirror.sent_a_wrong_file
    mirror.sent_a_wrong_file = True
    raise RequestFailed("wrong checksum: the file is cut short, or is not the data set", final)


def _transfer(path: Path, mirrors: list[Mirror], usual_size: int) -> bool:
    """Download the file to ``path``, and return whether that succeeded.

    The first mirror that is ready is asked, until the file is complete or every mirror is given up.
    """
    partials = {checksum: PartialFile(path, checksum) for checksum in {m.checksum for m in mirrors}}
    while not any(partial.is_complete for partial in partials.values()):
        if not (left := [mirror for mirror in mirrors if mirror.tries_left]):
            return False
        now = time.monotonic()
        mirror = min(left, key=lambda mirror: max(mirror.ready_at, now))
        time.sleep(max(mirror.ready_at - now, 0))
        partial = partials[mirror.checksum]
        before = partial.size
        try:
            _take_from(mirror, partial, usual_size)
        except RequestFailed as refusal:
            print(f"{mirror.url}: {refusal}", flush=True)
            mirror.failed(refusal, progressed=partial.size > before)
    if path.exists():  # it has the wrong checksum, so someone put it there by hand
        aside = path.rename(path.with_name(f"{path.name}.{file_digest(path)[:8]}.wrong"))
        print(f"{path} had the wrong checksum, and is kept as {aside.name}", flush=True)
    next(partial for partial in partials.values() if partial.is_complete).path.replace(path)
    return True


def _has_checksum(path: Path, download: Download) -> bool:
    checksums = [checksum.split(":") for checksum in set(download.mirrors.values())]
    return path.is_file() and any(file_digest(path, kind) == value for kind, value in checksums)


def fetch(path: Path, download: Download) -> None:
    """Download a file to ``path``, unless a file with the checksum of a mirror is there."""
    mirrors = [Mirror(url, checksum) for url, checksum in download.mirrors.items()]
    with locked(path.with_name(f"{path.name}.lock")):
        succeeded = _has_checksum(path, download) or _transfer(path, mirrors, download.size)
        partials = list(path.parent.glob(f"{glob.escape(path.name)}.*.partial"))
        kept = [] if succeeded else [partial for partial in partials if partial.stat().st_size]
        for partial in set(partials) - set(kept):
            partial.unlink()
    if not succeeded:
        raise UserError(_failure_message(path, mirrors, kept))


def _failure_message(path: Path, mirrors: list[Mirror], kept: list[Path]) -> str:
    """Return why each mirror failed, and what the user can do."""
    lines = [f"could not download {path.name}:", *(f"  {m.url}: {m.cause}" for m in mirrors)]
    if path.exists():
        lines.append(f"The file at {path} has the wrong checksum.")
    if kept:
        size = max(partial.stat().st_size for partial in kept)
        lines.append(f"The first {in_bytes(size)} are kept, and starting again goes on from there.")
    lines.append(
        f"You can get it another way, such as with a browser, and put it at {path.absolute()}, or "
        "name your own copy as the data set's `source`."
    )
    return "\n".join(lines)


def fetch_encoder(folder: Path, name: str) -> None:
    """Download an encoder's files. The weights are written last, and so mark it as complete."""
    hub, _, repository = name.partition("/")
    if hub == "timm":
        return fetch_weights(folder / ENCODER_WEIGHTS, repository)
    from huggingface_hub import snapshot_download

    try:
        snapshot = Path(snapshot_download(repository, allow_patterns=list(ENCODER_FILES)))
        if not (snapshot / ENCODER_WEIGHTS).exists():
            raise ValueError(f"it has no {ENCODER_WEIGHTS}, and other formats can hold code")
    except Exception as error:  # the hub's client has errors of its own
        raise UserError(
            f"could not download {repository}: {error}\nPut its files in {folder.absolute()}, or "
            "name your own copy as `encoder_source`, or as `model_source` to fine-tune it."
        ) from None
    files = Encoding(name, snapshot, None).files()
    for path in sorted(files, key=lambda path: path.name == ENCODER_WEIGHTS):
        with path.open("rb") as source, atomic(folder / path.relative_to(snapshot)) as copy:
            shutil.copyfileobj(source, copy)


def fetch_weights(path: Path, backbone: str) -> None:
    """Save timm's pretrained ``backbone`` at ``path``, unless it is there already."""
    if path.exists():  # it may have been put there by hand
        return
    import safetensors.torch
    import timm

    try:
        model = timm.create_model(backbone, pretrained=True)
    except Exception as error:  # the hub's client has errors of its own
        raise UserError(
            f"could not download the weights of {backbone}: {error}\nPut the model.safetensors of "
            f"https://huggingface.co/timm/{backbone} at {path.absolute()}."
        ) from None
    write_bytes(path, safetensors.torch.save(model.state_dict()))
