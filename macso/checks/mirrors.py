"""Checks the mirrors of each file that is still to be downloaded, by asking them for one byte."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from macso.checks.finding import Finding, Level
from macso.data.formats import ENCODER_WEIGHTS
from macso.data.mirror import RangeNotSatisfiable, RequestFailed, ask
from macso.study import status
from macso.study.progress import Progress

TIMEOUT_SECONDS = 15


def _fault(url: str) -> str | None:
    """Return why a URL does not deliver its first byte, or None if it does."""
    try:
        with ask(url, 0, 0, TIMEOUT_SECONDS):
            return None
    except (RequestFailed, RangeNotSatisfiable) as refusal:
        return str(refusal) or "the file is empty"


def _urls(progress: Progress) -> dict[Path, list[str]]:
    """Return the URLs of each missing file: a data set's archive, or pretrained weights."""
    urls = {path: list(file.mirrors) for path, file in status.downloads_left(progress).items()}
    on_hub = {path: f"timm/{backbone}" for path, backbone in progress.weights.items()}
    on_hub |= {e.folder / ENCODER_WEIGHTS: e.name.removeprefix("hf/") for e in progress.encodings}
    for path, repository in on_hub.items():
        if not path.exists():
            from huggingface_hub import hf_hub_url

            urls[path] = [hf_hub_url(repository, ENCODER_WEIGHTS)]
    return urls


def check(progress: Progress) -> list[Finding]:
    """Return a finding for each missing file. It is a problem if none of its mirrors answers."""
    files = _urls(progress)
    every_url = [url for urls in files.values() for url in urls]
    with ThreadPoolExecutor(32) as pool:
        faults = dict(zip(every_url, pool.map(_fault, every_url), strict=True))
    findings = []
    for path, urls in files.items():
        failed = [f"\n{url}: {faults[url]}" for url in urls if faults[url]]
        level: Level = "ok"
        text = f"{path.name}: {len(urls) - len(failed)} of {len(urls)} mirrors answer."
        if len(failed) == len(urls):
            level, text = "problem", f"{text} Get it another way, and put it at {path.absolute()}."
        findings.append(Finding(level, text + "".join(failed)))
    return findings or [Finding("ok", "Nothing is left to download.")]
