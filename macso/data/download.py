"""Downloads that resume, and that end in a checked file or in no file."""

import glob
import hashlib
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tqdm import tqdm

from macso.data.mirror import CHUNK_BYTES, Mirror, PastTheEnd, Refusal, Reply, ask
from macso.data.sources import ENCODER_FILES, ENCODER_WEIGHTS, Download, Encoding, partial_path
from macso.system.errors import UserError
from macso.system.files import atomic, file_digest
from macso.system.locks import locked
from macso.system.phrases import in_bytes


class Partial:
    """The bytes that have arrived. Mirrors with one checksum go on from each other's."""

    def __init__(self, target: Path, checksum: str) -> None:
        self.algorithm, _, self.expected = checksum.partition(":")
        self.name, self.path = target.name, partial_path(target, checksum)
        self.digest, self.size = hashlib.new(self.algorithm), 0
        if self.path.exists():
            with self.path.open("rb") as stream:
                while chunk := stream.read(CHUNK_BYTES):
                    self.digest.update(chunk)
                    self.size += len(chunk)

    @property
    def right(self) -> bool:
        return self.digest.hexdigest() == self.expected

    def extend(self, reply: Reply) -> None:
        bar = tqdm(
            None,
            f"downloading {self.name}",
            reply.total,
            initial=self.size,
            unit="B",
            unit_scale=True,
            mininterval=10,
        )
        with bar, self.path.open("ab") as stream, ThreadPoolExecutor(1) as beside:
            hashing = beside.submit(self.digest.update, b"")
            for chunk in reply.chunks(self.size):
                stream.write(chunk)
                hashing.result()
                hashing = beside.submit(self.digest.update, chunk)
                self.size += len(chunk)
                bar.update(len(chunk))

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        self.digest, self.size = hashlib.new(self.algorithm), 0


def _take_from(mirror: Mirror, partial: Partial, usual_size: int) -> None:
    """One request. It ends with the right file, or in a `Refusal`."""
    before, total = partial.size, None
    try:
        with ask(mirror.url, before) as reply:
            total = reply.total
            # An error's text must not cost the bytes so far.
            if total is not None and total < min(before, usual_size):
                raise Refusal("it sent something shorter than the file")
            partial.extend(reply)
    except PastTheEnd:
        total = before
    if partial.right:
        return
    if total is None or partial.size < total:
        raise Refusal(f"the connection broke after {in_bytes(partial.size)}")
    partial.discard()
    # The wrong bytes may be the earlier ones, and another mirror's.
    final = not before or mirror.sent_a_wrong_file
    mirror.sent_a_wrong_file = True
    raise Refusal("wrong checksum: the file is cut short, or is not the data set", final)


def _transfer(path: Path, mirrors: list[Mirror], usual_size: int) -> bool:
    """Asks the first mirror that is ready, until the file is whole or none is worth asking."""
    partials = {checksum: Partial(path, checksum) for checksum in {m.checksum for m in mirrors}}
    while not any(partial.right for partial in partials.values()):
        if not (left := [mirror for mirror in mirrors if mirror.tries_left]):
            return False
        now = time.monotonic()
        mirror = min(left, key=lambda mirror: max(mirror.ready_at, now))
        time.sleep(max(mirror.ready_at - now, 0))
        partial = partials[mirror.checksum]
        before = partial.size
        try:
            _take_from(mirror, partial, usual_size)
        except Refusal as refusal:
            print(f"{mirror.url}: {refusal}", flush=True)
            mirror.failed(refusal, progressed=partial.size > before)
    if path.exists():  # it has the wrong checksum, so someone put it there by hand
        aside = path.rename(path.with_name(f"{path.name}.{file_digest(path)[:8]}.wrong"))
        print(f"{path} had the wrong checksum, and is kept as {aside.name}", flush=True)
    next(partial for partial in partials.values() if partial.right).path.replace(path)
    return True


def _has_checksum(path: Path, download: Download) -> bool:
    checksums = [checksum.split(":") for checksum in set(download.mirrors.values())]
    return path.is_file() and any(file_digest(path, kind) == value for kind, value in checksums)


def fetch(path: Path, download: Download) -> None:
    """Make ``path`` a file with the checksum of one of the mirrors."""
    mirrors = [Mirror(url, checksum) for url, checksum in download.mirrors.items()]
    with locked(path.with_name(f"{path.name}.lock")):
        there = _has_checksum(path, download) or _transfer(path, mirrors, download.size)
        partials = list(path.parent.glob(f"{glob.escape(path.name)}.*.partial"))
        kept = [] if there else [partial for partial in partials if partial.stat().st_size]
        for partial in set(partials) - set(kept):
            partial.unlink()
    if not there:
        raise UserError(_failure(path, mirrors, kept))


def _failure(path: Path, mirrors: list[Mirror], kept: list[Path]) -> str:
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
    """Its weights arrive last, since they show that the rest is there."""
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
            "name your own copy as `encoder_source`."
        ) from None
    files = Encoding(name, snapshot, None).files()
    for path in sorted(files, key=lambda path: path.name == ENCODER_WEIGHTS):
        with path.open("rb") as source, atomic(folder / path.relative_to(snapshot)) as copy:
            shutil.copyfileobj(source, copy)


def fetch_weights(path: Path, backbone: str) -> None:
    """Save timm's pretrained ``backbone`` at ``path``, for nodes that have no network."""
    import safetensors.torch
    import timm

    try:
        model = timm.create_model(backbone, pretrained=True)
    except Exception as error:  # the hub's client has errors of its own
        raise UserError(
            f"could not download the weights of {backbone}: {error}\nPut the model.safetensors of "
            f"https://huggingface.co/timm/{backbone} at {path.absolute()}."
        ) from None
    with atomic(path) as stream:
        stream.write(safetensors.torch.save(model.state_dict()))
