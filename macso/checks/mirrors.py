"""One request for one byte, to each mirror of each file that is still to be downloaded."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from macso.checks.finding import Finding, Level
from macso.data.mirror import PastTheEnd, Refusal, ask
from macso.data.sources import ENCODER_WEIGHTS
from macso.study import status
from macso.study.progress import Progress

SECONDS = 15


def _fault(url: str) -> str | None:
    try:
        with ask(url, 0, 0, SECONDS):
            return None
    except (Refusal, PastTheEnd) as refusal:
        return str(refusal) or "the file is empty"


def _urls(progress: Progress) -> dict[Path, list[str]]:
    urls = {path: list(file.mirrors) for path, file in status.downloads_left(progress).items()}
    hubs = {path: f"timm/{backbone}" for path, backbone in progress.weights.items()}
    hubs |= {e.folder / ENCODER_WEIGHTS: e.name.removeprefix("hf/") for e in progress.encodings}
    for path, repository in hubs.items():
        if not path.exists():
            from huggingface_hub import hf_hub_url

            urls[path] = [hf_hub_url(repository, ENCODER_WEIGHTS)]
    return urls


def check(progress: Progress) -> list[Finding]:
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
