"""What is particular to MACSO."""

import pytest
import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from torch.nn.functional import cross_entropy, one_hot

from macso.losses import MACSOLoss, correlation_loss


def test_true_probabilities_are_a_fixed_point():
    """Theorem 1, on a population of 4 inputs in which each label has its exact frequency."""
    truth = torch.tensor([[7, 2, 1], [1, 6, 3], [2, 2, 6], [4, 5, 1]]).double() / 10
    experiments = torch.arange(12).repeat_interleave((truth * 10).round().long().flatten())
    inputs, labels = experiments // 3, experiments % 3

    def optimum(previous):
        logits = torch.zeros(4, 3, dtype=torch.float64).normal_().requires_grad_()
        targets = 0.2 * one_hot(labels) + 0.8 * previous[inputs]
        optimizer = torch.optim.LBFGS([logits], max_iter=500, line_search_fn="strong_wolfe")

        def closure():
            optimizer.zero_grad()
            z = logits[inputs]
            loss = cross_entropy(z, labels) + 5 * correlation_loss(z.softmax(1), targets)
            loss.backward()
            return loss

        optimizer.step(closure)
        return logits.detach().softmax(1)

    torch.manual_seed(0)
    assert torch.allclose(optimum(truth), truth, atol=1e-3)
    assert not torch.allclose(optimum(truth.flip(0)), truth, atol=0.02)


def test_flat_predictions_have_a_gradient_of_cross_entropys_size():
    logits, labels = torch.zeros(128, 10, requires_grad=True), torch.arange(128) % 10
    (task,) = torch.autograd.grad(cross_entropy(logits, labels), logits)
    value = correlation_loss(logits.softmax(1), one_hot(labels))
    (penalty,) = torch.autograd.grad(value, logits)
    assert value.item() == pytest.approx(1)
    assert (penalty.norm() / task.norm()).item() == pytest.approx(3.3, abs=0.1)


def test_targets_carry_no_gradient():
    probs, targets = torch.rand(2, 8, 3).unbind()
    correlation_loss(probs.requires_grad_(), targets.requires_grad_()).backward()
    assert targets.grad is None


def test_only_training_stores_predictions_and_the_state_dict_keeps_them():
    logits, labels, indices = torch.randn(8, 3), torch.arange(8) % 3, torch.arange(8)
    unseen = correlation_loss(logits.softmax(1), one_hot(labels)).item()
    loss = MACSOLoss(8, 3, epochs=2)
    loss.set_epoch(1)
    assert [loss.eval()(logits, labels, indices).item() for _ in "12"] == pytest.approx(
        [unseen] * 2
    )
    assert loss.train()(logits, labels, indices).item() == pytest.approx(unseen)
    (restored := MACSOLoss(8, 3, epochs=2)).load_state_dict(loss.state_dict())
    softened = correlation_loss(logits.softmax(1), 0.2 * one_hot(labels) + 0.8 * logits.softmax(1))
    assert restored(logits, labels, indices).item() == pytest.approx(softened.item())


def test_misuse_is_named():
    with pytest.raises(ValueError, match="indices"):
        MACSOLoss(8, 3, 2)(torch.zeros(2, 3), torch.arange(2))
    with pytest.raises(ValueError, match="from 0 to 1, not 2"):
        MACSOLoss(8, 3, 2).set_epoch(2)


def _worker(rank, folder):
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    torch.manual_seed(0)
    inputs, labels = torch.randn(8, 5), torch.arange(8) % 3
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(5, 3))
    optimizer, loss = torch.optim.SGD(model.parameters(), 0.5), MACSOLoss(8, 3, epochs=3)
    for epoch in range(2):
        loss.set_epoch(epoch)
        expected = model(inputs).softmax(1).detach()
        mine = torch.arange((rank + epoch) % 2, 8, 2)  # the processes swap halves
        optimizer.zero_grad()
        loss(model(inputs[mine]), labels[mine], mine).backward()
        optimizer.step()
    loss.set_epoch(2)
    torch.testing.assert_close(loss.gradual.table, expected)
    dist.destroy_process_group()


def test_each_process_gets_the_others_newest_predictions(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    mp.spawn(_worker, (tmp_path,), nprocs=2)  # raises what a worker's assertion raises
