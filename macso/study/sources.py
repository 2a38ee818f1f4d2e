"""The data behind a config's data sets."""

from dataclasses import dataclass, replace
from pathlib import Path

from macso.config.merge import Config
from macso.config.settings import Mistake
from macso.data.identity import Origin, Source, content_digest, remembered_digest
from macso.data.sources import FORMATS, Download
from macso.errors import UserError, unknown
from macso.files import digest
from macso.runs import identity


@dataclass(frozen=True)
class Shift:
    """A shifted test set. A user's own has one block, which the config names."""

    source: Source
    block: str | None = None


class Sources:
    """``known`` holds the digests of users' files, so that a job need not read them again."""

    def __init__(self, config: Config, known: dict[str, str]) -> None:
        self.config, self.known = config, known

    def clean(self, name: str) -> Source:
        dataset = self.config.datasets[name]
        origins = [self._origin(dataset.format, dataset.source, name, "source")]
        if dataset.format == "20newsgroups":
            origins.append(self._origin("glove", dataset.glove_source, name, "glove_source"))
        data_dir = self.config.top.data_dir
        return Source(tuple(origins), data_dir, dataset.image_size, dataset.channels)

    def shifts(self, name: str, shift: bool | None) -> tuple[Shift, ...]:
        """The user's own unless ``shift`` is false, and the corruptions if it is true."""
        dataset, clean = self.config.datasets[name], self.clean(name)
        origins: dict[str | None, Origin] = {}
        if shift and dataset.corruptions:
            path = dataset.corruptions_source
            origins[None] = self._origin(dataset.corruptions, path, name, "corruptions_source")
        for label, paths in dataset.shifts.items() if shift is not False else ():
            for severity, path in enumerate(paths, start=1):
                origins[f"{label}/{severity}"] = self._origin(None, path, name, "shifts", label)
        return tuple(
            Shift(Source((origin,), clean.data_dir, clean=clean), block)
            for block, origin in origins.items()
        )

    def _origin(self, kind: str | None, path: Path | None, *place: str) -> Origin:
        top, place = self.config.top, ("datasets", *place)
        kind = kind or ("arrays" if path and path.suffix.lower() == ".npz" else "images")
        origin = Origin(kind, "", ".".join(place), path or FORMATS[kind].packaged)
        origin = replace(origin, reader=identity.of_reader(kind))
        outputs = (folder.resolve() for folder in (top.data_dir, top.results_dir))
        if path and kind == "images" and any(f.is_relative_to(path.resolve()) for f in outputs):
            raise Mistake(place, "data_dir or results_dir lies inside it; run from another folder")
        if origin.path is None:
            files = {
                name: self._mirrors(name, file) for name, file in FORMATS[kind].downloads.items()
            }
            checksums = [next(iter(file.mirrors.values())) for file in files.values()]
            places = {top.data_dir / "downloads" / kind / name: files[name] for name in files}
            return replace(origin, content=digest(checksums), downloads=places)
        if (name := f"{origin.place}: {path}") not in self.known:
            try:
                if path is None:
                    self.known[name] = content_digest(origin.files())
                else:
                    key = digest(origin.place, self.config.as_typed[path])
                    memo = top.results_dir / "runs" / "sources" / f"{key}.json"
                    self.known[name] = remembered_digest(origin, memo)
            except (UserError, OSError) as error:
                raise Mistake(place, str(error)) from None
        return replace(origin, content=self.known[name])

    def _mirrors(self, name: str, official: Download) -> Download:
        if (own := self.config.top.downloads.get(name)) is None:
            return official
        checksum = own.checksum or next(iter(official.mirrors.values()))
        return Download(official.size, dict.fromkeys(own.urls, checksum))


def averaged(config: Config, dataset: str, found: set[str]) -> list[str]:
    """Those of the corruptions ``found`` that tables and verdicts average."""
    chosen = config.datasets[dataset].averaged_corruptions
    with config.blame():
        for name in sorted(set(chosen) - found):
            place = "datasets", dataset, "averaged_corruptions"
            raise Mistake(place, unknown("corruption", name, sorted(found)))
    return sorted(chosen or found)
