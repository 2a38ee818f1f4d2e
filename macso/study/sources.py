"""Turns the data sets of a config into `Source` objects, which name data by its content.

A data set has a clean source that networks are trained on, and may have shifted and OOD sources.
Nothing is downloaded or prepared here. A user's own files are read, to hash and survey them.
"""

from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path

from macso.config.datasets import Dataset
from macso.config.merge import Config
from macso.config.settings import Mistake
from macso.data.formats import ENCODER_WEIGHTS, FORMATS, Download, Encoding, format_of
from macso.data.source import Origin, Source, measured
from macso.runs import identity
from macso.study.experiment import Shift
from macso.study.survey import survey
from macso.system.errors import UserError, unknown
from macso.system.files import digest, read_json, slug, unless_read_only, write_json


class Sources:
    """The sources of a config's data sets. A user's files are examined only once.

    Attributes:
        columns: for each data set that is a table, the name of each column and how it is read.
    """

    def __init__(self, config: Config) -> None:
        self.config, self.datasets = config, config.datasets
        self._measured: dict[tuple[str, Path], Origin] = {}
        self._encodings: dict[tuple[str, Path | None], Encoding] = {}
        self.columns: dict[str, list[tuple[str, str]]] = {}

    def with_network_of(self, name: str, changed: Dataset) -> "Sources":
        """Return the sources for a data set whose text model a method or a sweep has replaced."""
        if changed.text_model == self.datasets[name].text_model:
            return self
        sources = copy(self)
        sources.datasets = self.datasets | {name: changed}
        return sources

    def clean(self, name: str) -> Source:
        """Return the source that the networks of a data set are trained on."""
        return self._encoded(name, self._raw(name))

    def _raw(self, name: str) -> Source:
        """Return the source of a data set before it goes through any encoder."""
        dataset = self.datasets[name]
        origins = [self._origin(dataset.format, dataset.source, name, "source")]
        if dataset.format == "20newsgroups" and not (dataset.encoder or dataset.text_model):
            origins.append(self._origin("glove", dataset.glove_source, name, "glove_source"))
        framed_for = None
        if dataset.encoder and origins[0].format == "images" and not dataset.image_size:
            framed_for = dataset.encoder.removeprefix("timm/")
        sizes = dataset.image_size, dataset.channels
        data_dir, table = self.config.top.data_dir, dataset.table()
        return Source(tuple(origins), data_dir, *sizes, table=table, framed_for=framed_for)

    def _encoded(self, name: str, raw: Source) -> Source:
        """Return ``raw`` as an encoder's features or a text model's tokens, or else unchanged."""
        dataset = self.datasets[name]
        if not (encoder := dataset.encoder or dataset.text_model):
            return raw
        fine_tuned, own = not dataset.encoder, dataset.encoder_source or dataset.model_source
        if (encoder, own) not in self._encodings:
            place = "datasets", name, "model_source" if fine_tuned else "encoder_source"
            self._encodings[encoder, own] = self._encoding(encoder, own, place)
        encoding = self._encodings[encoder, own]
        encoding = replace(encoding, prompt=dataset.prompt, fine_tuned=fine_tuned)
        origins = (replace(raw.origins[0], reader=identity.of_reader("encoded")),)
        return Source(origins, raw.data_dir, parent=raw, encoding=encoding)

    def _encoding(self, encoder: str, own: Path | None, place: tuple[str, ...]) -> Encoding:
        """Return a data set's encoder, with the checksum of its weights.

        The checksum of the first download is remembered. If the weights change later, their
        features count as another data set.
        """
        top = self.config.top
        if own:
            if not (content := Encoding(encoder, own, None).content()):
                raise Mistake(place, f"{own} has no {ENCODER_WEIGHTS}")
            return Encoding(encoder, own, None, content, content)
        memo = top.results_dir / "runs" / "sources" / f"{slug(encoder)}.json"
        encoding = Encoding(encoder, top.data_dir / "encoders" / slug(encoder), memo)
        first, present = read_json(memo), encoding.content()
        if present and not first:
            first = present
            with unless_read_only():
                write_json(memo, first)
        variant = present if present != first else None
        return replace(encoding, expected=present or first, variant=variant)

    def shifts(self, name: str, shift: bool | None) -> tuple[Shift, ...]:
        """Return the shifted and OOD sets that a data set's networks are scored on.

        ``shift`` is the study's setting. False gives no sets. None gives the user's shifted sets
        and the OOD sets. True adds the data set's corruptions.
        """
        if shift is False:
            return ()
        dataset, clean = self.datasets[name], self._raw(name)
        origins: dict[tuple[str, int | None], Origin] = {}
        if shift and dataset.corruptions:
            path = dataset.corruptions_source
            origins["", None] = self._origin(dataset.corruptions, path, name, "corruptions_source")
        for label, paths in dataset.shifts.items():
            for severity, path in enumerate(paths, start=1):
                origins[label, severity] = self._origin(None, path, name, "shifts", label)
        if origins:
            self._check_averaged(name, origins)
        shifts = []
        for (label, level), origin in origins.items():
            source = self._encoded(name, Source((origin,), clean.data_dir, clean=clean))
            shifts.append(Shift(source, "shift", label, level))
        ood = [Shift(self._ood(name, label), "ood", label) for label in dataset.ood]
        return (*shifts, *ood)

    def _ood(self, name: str, label: str) -> Source:
        """Return an OOD set, which is a user's files or the test split of another data set."""
        given, clean, parent = self.datasets[name].ood[label], self._raw(name), None
        if isinstance(given, Path):
            origin = self._origin(f"ood-{format_of(given)}", given, name, "ood", label)
        else:
            parent = self._raw(given.dataset)
            if parent.origins[0].content == clean.origins[0].content:
                cause = f"{given.dataset} has the same data, so nothing in it is unfamiliar"
                raise Mistake(("datasets", name, "ood", label), cause)
            origin = self._origin("ood-dataset", None, name, "ood", label)
            origin = replace(origin, content=parent.name)
        return self._encoded(name, Source((origin,), clean.data_dir, clean=clean, parent=parent))

    def _check_averaged(self, name: str, origins: dict[tuple[str, int | None], Origin]) -> None:
        """Refuse a name in `averaged_corruptions` that none of the shifted sets has."""
        known = {label for label, _ in origins if label}
        known.update(*(FORMATS[origin.format].corruptions for origin in origins.values()))
        for corruption in self.datasets[name].averaged_corruptions:
            if corruption not in known:
                place = "datasets", name, "averaged_corruptions"
                raise Mistake(place, unknown("corruption", corruption, sorted(known)))

    def _origin(self, kind: str | None, path: Path | None, *place: str) -> Origin:
        """Return the files at ``path``, or else the official downloads of the format ``kind``.

        Without a ``kind``, the path shows the format. ``place`` says where the config names the
        files, below `datasets`.
        """
        top, place = self.config.top, ("datasets", *place)
        kind = kind or format_of(path or Path())
        if path:
            self._refuse_outputs_in(path.resolve(), kind.endswith("images"), place)
        reader = identity.of_reader(kind)
        origin = Origin(kind, "", ".".join(place), path or FORMATS[kind].packaged, reader=reader)
        if extent := FORMATS[kind].extent:
            origin = replace(origin, classes=extent.classes)
        if origin.path is None:
            return self._downloaded(origin)
        if (key := (origin.place, origin.path)) not in self._measured:
            memo = None
            if path:
                name = digest(origin.place, self.config.as_typed[path])
                memo = top.results_dir / "runs" / "sources" / f"{name}.json"
            try:
                table = self.datasets[place[1]].table()
                look = partial(survey, shifted="shifts" in place[2:], table=table)
                origin = measured(origin, memo, look, table)
            except (UserError, OSError) as error:
                raise Mistake(place, str(error)) from None
            if origin.columns:  # only the report needs them, so no job's arguments carry them
                self.columns[place[1]] = [(name, kind) for name, kind in origin.columns]
            self._measured[key] = replace(origin, columns=())
        return self._measured[key]

    def _refuse_outputs_in(self, source: Path, read_whole: bool, place: tuple[str, ...]) -> None:
        """Refuse a source that macso would write its own output into.

        A folder of images is read whole, so no output may lie anywhere below it. Any other source
        only must not be an output folder itself.
        """
        top = self.config.top
        outputs = {
            "data_dir": top.data_dir / "prepared",
            "results_dir": top.results_dir / "runs",
            "the study's folder": top.results_dir / slug(str(top.study)),
        }
        for name, folder in outputs.items():
            output = folder.resolve()
            if output == source or (read_whole and output.is_relative_to(source)):
                remedy = "Set data_dir and results_dir to folders outside the source."
                cause = f"macso would write into it, since {name} lies inside it. {remedy}"
                raise Mistake(place, cause)

    def _downloaded(self, origin: Origin) -> Origin:
        """Return the origin with the files to download. Their checksums name its content."""
        folder = self.config.top.data_dir / "downloads" / origin.format
        official = FORMATS[origin.format].downloads
        files = {folder / name: self._mirrors(name, file) for name, file in official.items()}
        checksums = [next(iter(file.mirrors.values())) for file in files.values()]
        size = sum(file.size for file in files.values())
        return replace(origin, content=digest(checksums), downloads=files, size=size)

    def _mirrors(self, name: str, official: Download) -> Download:
        """Return a file's official download, or the one that the config's `downloads` gives."""
        if (own := self.config.top.downloads.get(name)) is None:
            return official
        checksum = own.checksum or next(iter(official.mirrors.values()))
        return Download(official.size, dict.fromkeys(own.urls, checksum))
