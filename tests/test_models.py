import pytest
import timm
import torch
from safetensors.torch import save_file
from torch.utils.flop_counter import FlopCounterMode

from macso.config.layers import stack
from macso.config.merge import Config
from macso.config.parts import grid
from macso.models import resnet
from macso.models.named import named
from macso.models.whitened import Whitened
from macso.models.xray import xray_resnet50
from macso.training.build import instantiate


@pytest.mark.parametrize(
    ("name", "classes", "parameters"),
    [
        ("resnet56", 10, 591_322),
        ("resnet56", 100, 614_452),
        ("resnet56_basic", 10, 855_770),
        ("resnet20", 10, 272_474),
        ("resnet50_tiny", 200, 25_138_952),
    ],
)
def test_parameter_counts_are_the_published_ones(name, classes, parameters):
    with torch.device("meta"):
        model = getattr(resnet, name)(classes, 3)
        assert model(torch.zeros(2, 3, 64, 64)).shape == (2, classes)
    assert sum(parameter.numel() for parameter in model.parameters()) == parameters


def test_the_xray_network_trains_its_head_alone_and_tests_without_dropout():
    model, images = xray_resnet50(2, 1, (64, 64), None, "test_resnet"), torch.randn(4, 1, 64, 64)
    model(images).sum().backward()
    assert all(p.grad is None for p in model[0].parameters()) and model[1].weight.grad is not None
    assert torch.equal(model.eval()(images), model(images))


def test_a_zero_head_predicts_nothing():
    model = named(5, 1, (32, 32), None, "test_vit", zero_head=True)
    assert not model(torch.randn(2, 1, 32, 32)).any()


def test_saved_weights_load_into_another_size_and_head(tmp_path):
    """timm would take this network's file for a NumPy checkpoint, unless it is told not to."""
    name, path = "vit_tiny_patch16_224.augreg_in21k_ft_in1k", tmp_path / "weights.safetensors"
    save_file(saved := timm.create_model(name).state_dict(), path)
    model = named(5, 1, (32, 32), path, name, freeze=True)
    assert torch.equal(model.blocks[3].attn.qkv.weight, saved["blocks.3.attn.qkv.weight"])
    assert [n for n, p in model.named_parameters() if p.requires_grad] == [
        "head.weight",
        "head.bias",
    ]
    assert model(torch.zeros(2, 1, 32, 32)).shape == (2, 5)


def test_the_first_filters_whiten_the_patches_that_they_start_from():
    torch.manual_seed(0)
    images = 30 * torch.randn(200, 3, 8, 8).cumsum(1).cumsum(2).cumsum(3)
    (model := Whitened(10, 3)).start_from(images)
    outputs = model.whiten(images).transpose(0, 1).flatten(1)
    half = outputs[:12]
    assert torch.allclose(half @ half.T / half.shape[1], torch.eye(12), atol=1e-3)
    assert torch.allclose(outputs[12:], -half)


def test_its_batch_norm_can_be_measured_anew():
    model, batches = Whitened(10, 3), list(torch.randn(3, 20, 3, 8, 8))
    torch.optim.swa_utils.update_bn(batches, model)
    before = model.body[:3](model.whiten(torch.cat(batches)))
    assert torch.allclose(model.body[3].running_mean, before.mean((0, 2, 3)), atol=1e-5)


def test_the_quick_recipe_for_a_cpu_takes_under_a_hundredth_of_the_papers_arithmetic():
    datasets, work = Config(stack(None, [], {})).datasets, {}
    for name in ("cifar10", "cifar10-quick-cpu"):
        (choice,) = grid("model", datasets[name].model)
        model = instantiate(choice.part, num_classes=10, in_channels=3)
        with FlopCounterMode(display=False) as counter:
            model(torch.zeros(2, 3, 32, 32)).sum().backward()
        work[name] = counter.get_total_flops() * datasets[name].epochs
    print(work)
    assert work["cifar10-quick-cpu"] < work["cifar10"] / 100
