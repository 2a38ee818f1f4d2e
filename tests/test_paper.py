"""Tests of the paper's study in miniature, and of small studies on real data.

The miniature downloads made-up archives from a server that the test runs on loopback.
"""

import re
from pathlib import Path

import archives
import pandas as pd
import pytest
import safetensors.numpy
import torch
import yaml
from studies import ROOT

from macso.training.restoring import restored_network

pytestmark = pytest.mark.slow


def test_the_miniature_makes_every_table_and_figure(project):
    small = {"epochs": 3, "batch_size": 16, "val_share": 0.25}
    image = small | {"model": {"name": "cnn", "width": 2}}
    xray = {"backbone": "test_resnet", "pretrained": False}
    datasets = dict.fromkeys(("cifar10", "cifar100", "svhn", "tiny-imagenet"), image) | {
        "mendeley": small | {"image_size": 32, "model": xray},
        "20newsgroups": {"epochs": 3, "batch_size": 16, "model": {"width": 2}},
    }
    firsts = {"focal.gamma": 1, "soft.gamma": 1, "label-smoothing.alpha": 0.1, "mbls.margin": 5}
    grids = firsts | {f"{name}.beta": 1 for name in ("mmce", "mdca", "macso")}
    sweeps = {"beta": "penalty.beta", "batch-size": "batch_size", "alpha-max": "penalty.alpha_max"}
    values = {"beta": [1, 5], "batch-size": [8, 16], "alpha-max": [0.4, 0.8]}
    studies = {name: {"sweep": {key: values[name]}} for name, key in sweeps.items()}
    studies["paper"] = {"seeds": 1, "grids": grids}
    with archives.serve(files := archives.official()) as url:
        downloads = {
            n: {"urls": f"{url}/{n}", "checksum": archives.checksum(c)} for n, c in files.items()
        }
        config = {
            "study": "paper",
            "datasets": datasets,
            "studies": studies,
            "downloads": downloads,
        }
        project.file.write_text(yaml.safe_dump(config))
        assert project.run() > 6 * 12

    results = Path("results/paper")
    metrics = pd.read_csv(results / "metrics.csv", low_memory=False)
    promised = re.findall(r"`((?:tables|figures)/[\w*.-]+)`", (ROOT / "docs/paper.md").read_text())
    assert len(promised) > 20
    for name in set(promised) - {"tables/published"}:
        for suffix in (".csv", ".md", ".tex") if name.startswith("tables") else (".pdf", ".png"):
            assert list(results.glob(name + suffix)), name
    assert not (results / "tables/published.csv").exists()  # the recipes are not the paper's
    shifted = metrics[metrics.split == "shift"].groupby("dataset").corruption.unique().map(sorted)
    assert (shifted["cifar10"], shifted["tiny-imagenet"]) == (["fog", "snow"], ["frost"])
    assert len(shifted["svhn"]) == 5 and metrics.groupby("dataset").method.nunique().min() == 13


def test_resnet8_learns_real_cifar10(project, real_data):
    data = {"base": "cifar10", "source": str(real_data), "model": "resnet8", "train_size": 5000}
    study = {"methods": ["nll", "fl+macso"], "grids": {"focal.gamma": 1, "macso.beta": 1}}
    assert project.configure(study, data | {"epochs": 4}).snakemake() == 2
    assert min(project.value("nll", "accuracy") + project.value("fl+macso", "accuracy")) > 0.33


def test_the_pretrained_resnet50_learns_real_xrays(project, real_data):
    """This test downloads the pretrained weights."""
    source = str(real_data / "ChestXRay2017-slice.zip")
    data = {"base": "mendeley", "source": source, "image_size": 128, "epochs": 12, "lr": 1e-3}
    data |= {"batch_size": 10, "milestones": [], "flip": False, "turn": False}  # a steady loss
    data["model"] = {"name": "xray-resnet50", "backbone": "resnet50.a1_in1k"}
    project.configure({"methods": ["nll"]}, data)
    assert project.snakemake() == 1
    (folder,) = (path.parent for path in project.records())
    losses = pd.read_json(folder / "history.json").loss
    assert losses.tail(4).mean() < 0.7 * losses.head(2).mean()
    # The frozen weights are not stored. With the pretrained file's, the run gives its predictions.
    stored = safetensors.numpy.load_file(folder / "weights.safetensors")
    assert "0.layer4.2.conv3.weight" not in stored and "0.layer4.2.bn3.running_mean" in stored
    (run,) = project.plan().experiments[0].first_runs
    ours = restored_network(run, torch.device("cpu")).model.state_dict()["0.layer4.2.conv3.weight"]
    theirs = safetensors.numpy.load_file("data/weights/resnet50.a1_in1k.safetensors")
    assert (ours.numpy() == theirs["layer4.2.conv3.weight"]).all()
