"""`macso export`: one of a study's networks, with all that it needs, in a folder of its own."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from macso import __version__
from macso.data.features import Tabulator
from macso.data.prepared import Prepared
from macso.deploy.card import card
from macso.deploy.choice import Choice
from macso.deploy.manifest import CODE, ENCODER, NAME, WEIGHTS, Manifest
from macso.deploy.model import Model
from macso.errors import UserError
from macso.files import read_json, write_json, write_text
from macso.jobs import data as data_jobs
from macso.jobs.evaluate import restored
from macso.runs import identity
from macso.study.progress import Progress
from macso.training.build import Network

INPUTS = ("shape", "dtype", "levels", "table", "framed_for")  # of a prepared set
CARD = "README.md"


def check_target(out: Path) -> None:
    """An earlier export may be replaced, but no file of the user's."""
    known = {NAME, CARD, *((read_json(out / NAME) or {}).get("files", ()) if out.is_dir() else ())}
    files = (path for path in out.rglob("*") if path.is_file())
    if out.is_file() or any(path.relative_to(out).as_posix() not in known for path in files):
        raise UserError(f"{out} holds other files than an exported model's; name another folder")
    if (out / CARD).exists() and not (out / NAME).exists():
        raise UserError(f"{out} holds a {CARD} of yours; name another folder")


def _preparation(network: Network, raw: Prepared) -> tuple[dict[str, Any], dict[str, Any]]:
    """The manifest's `inputs` and `preparation`. Categories that training never saw stay out."""
    inputs = {name: getattr(raw, name) for name in INPUTS}
    step: Any = (
        network.standardiser if hasattr(network.standardiser, "settings") else network.transform
    )
    settings = step.settings
    if isinstance(step, Tabulator):
        names, every = zip(*inputs["table"]["columns"].items(), strict=True)
        kept: list[Any] = [None if categories is None else [] for categories in every]
        pairs = []
        for column, code in settings["categories"]:
            pairs.append([column, len(kept[column])])
            kept[column].append(every[column][code])
        inputs["table"] = inputs["table"] | {"columns": dict(zip(names, kept, strict=True))}
        settings = settings | {"categories": pairs}
    return inputs, {"kind": type(step).__name__, "settings": settings}


def _copy(files: dict[str, Path], folder: Path) -> None:
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)


def _write(progress: Progress, choice: Choice, folder: Path) -> Manifest:
    source, first = choice.experiment.source, choice.runs[0]
    data = raw = data_jobs.obtain(source)
    if encoding := source.encoding:
        assert source.lender
        raw = data_jobs.obtain(source.lender)
        data_jobs.encoder(encoding)
        if encoding.content() != data.weights:
            raise UserError(f"the files of {encoding.name} have changed; run the study again")
        _copy({str(p.relative_to(encoding.folder)): p for p in encoding.files()}, folder / ENCODER)
    if first.weights:
        data_jobs.weights(first.weights, str(first.spec.pretrained))
    networks: list[Any] = list(restored(choice.runs, torch.device("cpu")))
    members = torch.nn.ModuleList(network.model for network in networks).state_dict()
    tensors = {name: tensor.contiguous().clone() for name, tensor in members.items()}
    if (vectors := data.embeddings()) is not None:
        if not (vocabulary := data.vocabulary()):
            raise UserError(
                f"{data.folder} has no vocabulary. Delete that folder, and export again."
            )
        tensors["embeddings"] = torch.from_numpy(np.ascontiguousarray(vectors))
        write_json(folder / "vocabulary.json", vocabulary)
    (folder / WEIGHTS).write_bytes(safetensors.torch.save(tensors))
    _copy(identity.own_files(first.spec.model.module, first.code.folders), folder / CODE)
    inputs, preparation = _preparation(networks[0], raw)
    model, experiment = first.spec.model, choice.experiment
    fitted = progress.plan.scoring.of(*(run.folder for run in choice.runs))["fitted"]
    return Manifest(
        classes=data.classes,
        inputs=inputs,
        encoder=encoding.name if encoding else None,
        preparation=preparation,
        network={"target": model.target, "settings": model.settings, "sizes": networks[0].sizes},
        members=len(networks),
        calibrator=choice.calibrator,
        fitted=fitted.get(choice.calibrator),
        origin={
            "study": progress.plan.name,
            "dataset": experiment.dataset,
            "method": experiment.label,
            "seed": first.spec.seed,
            "macso": __version__,
        },
        files={},
    )


def export(progress: Progress, choice: Choice, out: Path, onnx: bool) -> None:
    """The folder appears whole, or not at all."""
    out.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.absolute().parent) as scratch:
        (folder := Path(scratch, "new")).mkdir()
        manifest = _write(progress, choice, folder)
        manifest.save(folder)
        model = Model(folder, trust_code=True)  # which shows that it loads
        if onnx:
            from macso.deploy.onnx import write_onnx

            write_onnx(model, folder / "model.onnx")
        paths = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != NAME)
        sizes = {path.relative_to(folder).as_posix(): path.stat().st_size for path in paths}
        replace(manifest, files=sizes).save(folder)
        write_text(folder / CARD, card(progress, choice, manifest))
        check_target(out)
        if out.exists():
            out.rename(Path(scratch, "old"))
        folder.rename(out)
