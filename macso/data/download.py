"""Downloads that end in a checked file or in no file."""

import time
from pathlib import Path

from filelock import FileLock

from macso.data.sources import Download
from macso.errors import UserError
from macso.files import atomic, file_digest

ROUNDS = 3


def fetch(path: Path, download: Download) -> None:
    """Make ``path`` a file with the checksum of one of the mirrors, trying each in turn."""
    import pooch

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        checksums = [checksum.split(":") for checksum in set(download.mirrors.values())]
        if path.is_file() and any(file_digest(path, kind) == value for kind, value in checksums):
            return
        pooch.get_logger().setLevel("WARNING")
        downloader = pooch.HTTPDownloader(progressbar=True, timeout=60)
        causes = {}
        for attempt in range(ROUNDS):
            time.sleep(attempt)
            for url, checksum in download.mirrors.items():
                try:  # pooch renames the file into place only once its checksum is right
                    pooch.retrieve(url, checksum, path.name, path.parent, downloader=downloader)
                    return
                except ValueError:
                    causes[url] = "wrong checksum: the file is cut short, or is not the data set"
                except OSError as error:
                    causes[url] = str(error)
    tried = "".join(f"\n  {url}: {cause}" for url, cause in causes.items())
    raise UserError(
        f"could not download {path.name}:{tried}\nGet it another way and put it at "
        f"{path.absolute()}, or name your own copy as the data set's `source`."
    )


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
