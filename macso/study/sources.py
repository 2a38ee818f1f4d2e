"""The data behind a config's data sets."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from macso.config.merge import Config
from macso.config.settings import Mistake
from macso.data.identity import Origin, Source, measured
from macso.data.sources import ENCODER_WEIGHTS, FORMATS, Download, Encoding, format_of
from macso.runs import identity
from macso.study.experiment import Shift
from macso.study.survey import survey
from macso.system.errors import UserError, unknown
from macso.system.files import digest, read_json, slug, unless_read_only, write_json


class Sources:
    def __init__(self, config: Config) -> None:
        self.config = config
        self._measured: dict[tuple[str, Path], Origin] = {}  # a user's files are looked at once
        self._encodings: dict[str, Encoding] = {}
        self.columns: dict[str, list[tuple[str, str]]] = {}  # by data set, how a table's are read

    def clean(self, name: str) -> Source:
        """What the networks are trained on."""
        return self._encoded(name, self._raw(name))

    def _raw(self, name: str) -> Source:
        dataset = self.config.datasets[name]
        origins = [self._origin(dataset.format, dataset.source, name, "source")]
        if dataset.format == "20newsgroups" and not dataset.encoder:
            origins.append(self._origin("glove", dataset.glove_source, name, "glove_source"))
        framed_for = None
        if dataset.encoder and origins[0].format == "images" and not dataset.image_size:
            framed_for = dataset.encoder.removeprefix("timm/")
        sizes = dataset.image_size, dataset.channels
        data_dir, table = self.config.top.data_dir, dataset.table()
        return Source(tuple(origins), data_dir, *sizes, table=table, framed_for=framed_for)

    def _encoded(self, name: str, raw: Source) -> Source:
        if not self.config.datasets[name].encoder:
            return raw
        if name not in self._encodings:
            prompt = self.config.datasets[name].prompt
            self._encodings[name] = replace(self._encoding(name), prompt=prompt)
        origins = (replace(raw.origins[0], reader=identity.of_reader("encoded")),)
        return Source(origins, raw.data_dir, parent=raw, encoding=self._encodings[name])

    def _encoding(self, name: str) -> Encoding:
        top, dataset = self.config.top, self.config.datasets[name]
        encoder, own = str(dataset.encoder), dataset.encoder_source
        if own:
            if not (content := Encoding(encoder, own, None).content()):
                raise Mistake(
                    ("datasets", name, "encoder_source"), f"{own} has no {ENCODER_WEIGHTS}"
                )
            return Encoding(encoder, own, None, content, content)
        memo = top.results_dir / "runs" / "sources" / f"{slug(encoder)}.json"
        encoding = Encoding(encoder, top.data_dir / "encoders" / slug(encoder), memo)
        first, present = read_json(memo), encoding.content()
        if present and not first:
            first = present
            with unless_read_only():
                write_json(memo, first)
        return replace(
            encoding, expected=present or first, variant=present if present != first else None
        )

    def shifts(self, name: str, shift: bool | None) -> tuple[Shift, ...]:
        """The user's own and OOD sets unless ``shift`` is false, and corruptions if it is true."""
        if shift is False:
            return ()
        dataset, clean = self.config.datasets[name], self._raw(name)
        origins: dict[tuple[str, int | None], Origin] = {}
        if shift and dataset.corruptions:
            path = dataset.corruptions_source
            origins["", None] = self._origin(dataset.corruptions, path, name, "corruptions_source")
        for label, paths in dataset.shifts.items():
            for severity, path in enumerate(paths, start=1):
                origins[label, severity] = self._origin(None, path, name, "shifts", label)
        if origins:
            self._check_averaged(name, origins)
        shifts = [
            Shift(
                self._encoded(name, Source((origin,), clean.data_dir, clean=clean)), "shift", *key
            )
            for key, origin in origins.items()
        ]
        ood = [Shift(self._ood(name, label), "ood", label) for label in dataset.ood]
        return (*shifts, *ood)

    def _ood(self, name: str, label: str) -> Source:
        given, clean, parent = self.config.datasets[name].ood[label], self._raw(name), None
        if isinstance(given, Path):
            origin = self._origin(f"ood-{format_of(given)}", given, name, "ood", label)
        else:
            parent = self._raw(given.dataset)
            if parent.origins[0].content == clean.origins[0].content:
                cause = f"{given.dataset} has the same data, so nothing in it is unfamiliar"
                raise Mistake(("datasets", name, "ood", label), cause)
            origin = replace(
                self._origin("ood-dataset", None, name, "ood", label), content=parent.name
            )
        return self._encoded(name, Source((origin,), clean.data_dir, clean=clean, parent=parent))

    def _check_averaged(self, name: str, origins: dict[tuple[str, int | None], Origin]) -> None:
        known = {label for label, _ in origins if label}
        known.update(*(FORMATS[origin.format].corruptions for origin in origins.values()))
        for corruption in self.config.datasets[name].averaged_corruptions:
            if corruption not in known:
                place = "datasets", name, "averaged_corruptions"
                raise Mistake(place, unknown("corruption", corruption, sorted(known)))

    def _origin(self, kind: str | None, path: Path | None, *place: str) -> Origin:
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
                table = self.config.datasets[place[1]].table()
                look = partial(survey, shifted="shifts" in place[2:], table=table)
                origin = measured(origin, memo, look, table)
            except (UserError, OSError) as error:
                raise Mistake(place, str(error)) from None
            if origin.columns:  # only the report needs them, so no job's arguments carry them
                self.columns[place[1]] = [(name, kind) for name, kind in origin.columns]
            self._measured[key] = replace(origin, columns=())
        return self._measured[key]

    def _refuse_outputs_in(self, source: Path, read_whole: bool, place: tuple[str, ...]) -> None:
        """A folder of images is read whole. Any other source may have the results below it."""
        top = self.config.top
        outputs = {
            "data_dir": top.data_dir / "prepared",
            "results_dir": top.results_dir / "runs",
            "the study's folder": top.results_dir / slug(str(top.study)),
        }
        for name, folder in outputs.items():
            if folder.resolve() == source or (
                read_whole and folder.resolve().is_relative_to(source)
            ):
                raise Mistake(
                    place,
                    f"macso would write into it, since {name} lies inside it. Set data_dir and "
                    "results_dir to folders outside the source.",
                )

    def _downloaded(self, origin: Origin) -> Origin:
        folder = self.config.top.data_dir / "downloads" / origin.format
        official = FORMATS[origin.format].downloads
        files = {folder / name: self._mirrors(name, file) for name, file in official.items()}
        checksums = [next(iter(file.mirrors.values())) for file in files.values()]
        size = sum(file.size for file in files.values())
        return replace(origin, content=digest(checksums), downloads=files, size=size)

    def _mirrors(self, name: str, official: Download) -> Download:
        if (own := self.config.top.downloads.get(name)) is None:
            return official
        checksum = own.checksum or next(iter(official.mirrors.values()))
        return Download(official.size, dict.fromkeys(own.urls, checksum))
