"""Writes the folder of `macso export`: the chosen networks, and all that they need to predict."""

import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from macso import __version__
from macso.data import download, obtain
from macso.data.encoders.encoder import text_settings
from macso.data.encoders.texts import TokenReader
from macso.data.features import Tabulator
from macso.data.formats import ENCODER_WEIGHTS
from macso.data.prepared import Prepared, Rows
from macso.data.source import Source
from macso.data.tables.inference import with_range
from macso.data.tables.schema import Schema
from macso.data.tables.spelling import category_key
from macso.deploy import manifest as records
from macso.deploy.card import card
from macso.deploy.choice import Choice
from macso.deploy.judgement import Judgement
from macso.deploy.manifest import CARD, CODE, ENCODER, NAME, ONNX, WEIGHTS, Label, Manifest
from macso.deploy.model import Model
from macso.deploy.sets import ShippedSets
from macso.deploy.target import replacing
from macso.evaluation.calibrators import RAW, SCALED
from macso.runs import identity
from macso.runs.folds import splits_for
from macso.runs.loading import import_code
from macso.runs.run import Run
from macso.study.assessments import event_of
from macso.study.progress import Progress
from macso.system.errors import UserError
from macso.system.files import file_digest, write_json, write_text
from macso.training.build import Network
from macso.training.predicting import context_of, with_predictor
from macso.training.restoring import restored_network


def _normaliser(network: Network) -> Any:
    """Return the module that normalises the network's inputs, be they features or images."""
    return network.standardiser if hasattr(network.standardiser, "settings") else network.transform


def _as_trained(
    schema: Schema, settings: dict[str, Any], training: Rows
) -> tuple[Schema, dict[str, Any]]:
    """Return the schema and the `Tabulator`'s settings, narrowed to the run's training rows.

    Categories that those rows lack are dropped, and the rest are renumbered. The range of each
    column of numbers becomes its range in those rows.
    """
    kept: list[list[str]] = [[] for _ in schema.columns]
    pairs = []
    for index, code in settings["categories"]:
        pairs.append([index, len(kept[index])])
        kept[index].append(schema.columns[index].categories[code])
    columns = [
        replace(column, categories=kept[index])
        if column.kind == "category"
        else with_range(column, training.inputs[training.places, index])
        for index, column in enumerate(schema.columns)
    ]
    return replace(schema, columns=columns), settings | {"categories": pairs}


def _typed_classes(raw: Prepared, source: Source) -> list[Label]:
    """Return the classes in the type that the training labels had."""
    kind = raw.table.label_type if raw.table else "text"
    if source.origins[0].format == "arrays":
        numbers = (name.removeprefix("-") for name in raw.classes)
        kind = "integer" if all(x.isdecimal() and x == str(int(x)) for x in numbers) else "text"
    if kind == "text":
        return list(raw.classes)
    keys = [int(category_key(name)) for name in raw.classes]
    return [bool(key) if kind == "boolean" else key for key in keys]


def _copy(files: dict[str, Path], folder: Path) -> None:
    """Copy each file into the folder, under the relative path that is its key."""
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)


def _can_be_prepared(source: Source) -> bool:
    """Return whether the data is prepared or can be. A read-only copy of a study may lack it."""
    existing = next(folder for folder in source.folder.absolute().parents if folder.exists())
    return (source.is_prepared and source.raw.is_prepared) or os.access(existing, os.W_OK)


def _predictor(
    runs: list[Run], networks: list[Network], data: Prepared
) -> tuple[records.Predictor | None, dict[str, torch.Tensor]]:
    """Return the record of the runs' predictor, if they have one, and its fitted tensors."""
    if not (part := runs[0].spec.predictor):
        return None, {}
    contexts, fitted = [], torch.nn.ModuleList()
    for run, network in zip(runs, networks, strict=True):
        for fold, module in enumerate(with_predictor(run.spec, network, data)):
            contexts.append(context_of(run.spec, fold))
            fitted.append(module.predictor)
    record = records.Predictor(part.target, part.settings, contexts=contexts)
    return record, fitted.state_dict(prefix=records.PREDICTORS)


def _write_files(progress: Progress, choice: Choice, source: Source, folder: Path) -> Manifest:
    """Write the weights, and any encoder, vocabulary and user's code. Return the manifest.

    The manifest does not yet describe model.onnx, or list the files.
    """
    first, text = choice.runs[0], None
    data, raw = obtain.obtain(source), obtain.obtain(source.raw)
    if encoding := source.encoding:
        obtain.encoder(encoding)
        if encoding.content() != data.weights:
            raise UserError(f"the files of {encoding.name} have changed; run the study again")
        files = {str(path.relative_to(encoding.folder)): path for path in encoding.files()}
        if encoding.fine_tuned:  # The networks' own weights take its place.
            del files[ENCODER_WEIGHTS]
        _copy(files, folder / ENCODER)
        text = text_settings(encoding.name, encoding.folder, encoding.prompt)
    if first.weights:
        download.fetch_weights(first.weights, str(first.spec.pretrained))
    runs = [replace(run, data=source.folder) for run in choice.runs]
    import_code(runs[0])
    networks = [restored_network(run, torch.device("cpu")) for run in runs]
    members = torch.nn.ModuleList(network.model for network in networks).state_dict()
    predictor, fitted_state = _predictor(runs, networks, data)
    members |= fitted_state
    tensors = {name: tensor.contiguous().clone() for name, tensor in members.items()}
    if (vectors := data.embeddings()) is not None:
        if not (vocabulary := data.vocabulary()):
            raise UserError(f"{data.folder} has no vocabulary. Delete it, and export again.")
        tensors["embeddings"] = torch.from_numpy(np.ascontiguousarray(vectors))
        write_json(folder / "vocabulary.json", vocabulary)
    (folder / WEIGHTS).write_bytes(safetensors.torch.save(tensors))
    _copy(identity.own_files(first.spec.model.module, first.code.folders), folder / CODE)
    normaliser = _normaliser(networks[0])
    schema, settings = raw.table, normaliser.settings
    if schema and isinstance(normaliser, Tabulator):
        schema, settings = _as_trained(schema, settings, splits_for(first.spec, data).train)
    model, dataset, method = first.spec.model, choice.experiment.dataset, choice.experiment.label
    recipe = first.spec.recipe
    # A calibrator with a bias sets the model's base rate to that of the validation rows.
    counts = choice.data.counts["train" if choice.calibrator in (RAW, SCALED) else "val"]
    return Manifest(
        classes=_typed_classes(raw, source),
        class_names=data.classes,
        inputs=records.InputFormat(raw.shape, raw.dtype, raw.levels, raw.framed_for, schema),
        encoder=encoding.name if encoding else None,
        text=text,
        preparation=records.Preparation(type(normaliser).__name__, settings),
        network=records.Architecture(
            model.target,
            model.settings,
            sizes=networks[0].sizes,
            dropout=recipe.dropout,
            folds=recipe.folds,
        ),
        members=len(networks),
        calibrator=choice.calibrator,
        fitted=choice.calibrated.fitted.get(choice.calibrator),
        origin=records.Provenance(
            progress.plan.name, dataset, method, first.spec.seed, __version__
        ),
        onnx=None,
        files={},
        predictor=predictor,
        class_shares=[count / sum(counts) for count in counts],
        event=event_of(choice.experiment, choice.data),
    )


def export(
    progress: Progress,
    choice: Choice,
    judgement: Judgement,
    out: Path,
    onnx: bool = False,
    threshold: float | None = None,
    sets: ShippedSets | None = None,
) -> None:
    """Write the chosen model to ``out``, with its card and, if ``onnx`` is true, model.onnx."""
    with replacing(out) as folder, tempfile.TemporaryDirectory() as scratch:
        source = choice.experiment.source
        if not _can_be_prepared(source):
            source = source.under(Path(scratch))
        manifest = _write_files(progress, choice, source, folder)
        manifest = replace(manifest, threshold=threshold, sets=sets.fitted if sets else None)
        manifest.save(folder)
        model = Model(folder, trust_code=True)  # this also checks that the folder loads
        if isinstance(model.encoder, TokenReader):
            model.encoder.save_tokenizer(folder / ENCODER)
        if onnx:
            from macso.deploy.onnx import describe_onnx, write_onnx

            write_onnx(model, folder / ONNX)
            manifest = replace(manifest, onnx=describe_onnx(model))
        write_text(folder / CARD, card(progress, choice, judgement, manifest, folder, sets))
        paths = (path for path in folder.rglob("*") if path.is_file() and path != folder / NAME)
        files = {path.relative_to(folder).as_posix(): file_digest(path) for path in sorted(paths)}
        replace(manifest, files=files).save(folder)
