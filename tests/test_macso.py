"""Tests of what only MACSO has: its fixed point, its stored predictions and its warnings."""

import warnings

import pytest
import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from torch.nn.functional import cross_entropy, one_hot

from macso.losses import MACSOLoss, SoftTargetLoss, correlation_loss
from macso.migrations.checkpoints import add_missing_buffers


def test_true_probabilities_are_a_fixed_point():
    """Check the paper's Theorem 1, on 4 inputs for which each label has its exact frequency."""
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


def softened(logits, labels, earlier, alpha):
    targets = (1 - alpha) * one_hot(labels) + alpha * earlier.softmax(1)
    return correlation_loss(logits.softmax(1), targets).item()


def test_only_training_stores_predictions_and_the_state_dict_keeps_them():
    logits, labels, indices = torch.randn(8, 3), torch.arange(8) % 3, torch.arange(8)
    unseen = correlation_loss(logits.softmax(1), one_hot(labels)).item()
    loss = MACSOLoss(8, 3, epochs=3)
    loss.set_epoch(0)
    assert loss.eval()(logits, labels, indices).item() == pytest.approx(unseen)
    loss.set_epoch(1)
    assert loss.train()(logits, labels, indices).item() == pytest.approx(unseen)
    (restored := MACSOLoss(8, 3, epochs=3)).load_state_dict(loss.state_dict())
    restored.set_epoch(2)
    expected = softened(logits, labels, logits, 0.8)
    assert restored(logits, labels, indices).item() == pytest.approx(expected)


def test_the_previous_epoch_holds_however_often_a_sample_is_seen():
    torch.manual_seed(0)
    (first, second, third), labels, indices = torch.randn(3, 8, 3), torch.arange(8) % 3, range(8)
    loss = MACSOLoss(8, 3, epochs=2)
    loss.set_epoch(0)
    assert loss(second, labels, indices) == loss(second, labels, indices)
    loss(first, labels, indices)  # the last one counts
    loss.set_epoch(1)
    for logits in (second, third):
        assert loss(logits, labels, indices) == pytest.approx(softened(logits, labels, first, 0.8))
    (resumed := MACSOLoss(8, 3, epochs=2)).load_state_dict(loss.state_dict())
    resumed.set_epoch(1)
    assert resumed(third, labels, indices) == pytest.approx(softened(third, labels, first, 0.8))


def test_padding_stores_nothing_whatever_its_index():
    (first, second), labels = torch.randn(2, 8, 3), torch.arange(8) % 3
    (loss := MACSOLoss(8, 3, epochs=2)).set_epoch(0)
    padded = torch.cat([first, second[:2]]), torch.cat([labels, torch.tensor([-100, -100])])
    loss(*padded, torch.tensor([*range(8), -1, 0]))
    loss.set_epoch(1)
    assert loss(second, labels, range(8)) == pytest.approx(softened(second, labels, first, 0.8))


def test_a_checkpoint_of_the_first_release_resumes():
    earlier, logits, labels = *torch.randn(2, 8, 3), torch.arange(8) % 3
    state = {"alpha": torch.tensor(0.4), "table": earlier.softmax(1), "fresh": torch.ones(8) > 0}
    state = {f"gradual.{name}": buffer for name, buffer in state.items()}
    add_missing_buffers(state)
    (loss := MACSOLoss(8, 3, 2)).load_state_dict(state)
    loss.set_epoch(1)
    assert loss(logits, labels, range(8)) == pytest.approx(softened(logits, labels, earlier, 0.8))


def test_batches_too_small_for_a_correlation_get_a_warning_and_a_short_last_one_does_not():
    def feed(*sizes):
        (loss := MACSOLoss(8, 3, epochs=2)).set_epoch(0)
        for size in sizes:
            loss(torch.randn(size, 3), torch.arange(size) % 3, torch.arange(size))

    for size in (1, 2):
        with pytest.warns(UserWarning, match="use batches of 16 or more"):
            feed(size)
    with warnings.catch_warnings(action="error"):
        feed(6, 2, 6, 2)


@pytest.mark.parametrize("kind", [MACSOLoss, SoftTargetLoss])
def test_a_forgotten_set_epoch_gets_a_warning(kind):
    batch = torch.randn(8, 3), torch.arange(8) % 3, torch.arange(8)
    never, once = kind(8, 3, epochs=20), kind(8, 3, epochs=20)
    once.set_epoch(0)
    with warnings.catch_warnings(action="error"):
        never(*batch), once(*batch), once(*batch)
    for loss, passes in ((never, 1), (once, 7)):
        with pytest.warns(UserWarning, match=r"call the loss's set_epoch\(epoch\)"):
            for _ in range(passes):
                loss(*batch)


def test_misuse_is_named():
    with pytest.raises(ValueError, match="indices"):
        MACSOLoss(8, 3, 2)(torch.zeros(2, 3), torch.arange(2))
    with pytest.raises(ValueError, match="from 0 to 1, not 2"):
        MACSOLoss(8, 3, 2).set_epoch(2)
    for indices, cause in (([0, 8], "num_samples is 8"), ([-1, 0], "from -1"), ([0], "2 integers")):
        with pytest.raises(ValueError, match=cause):
            MACSOLoss(8, 3, 2)(torch.zeros(2, 3), torch.arange(2), torch.tensor(indices))
    with pytest.raises(ValueError, match="num_classes is 4"):
        MACSOLoss(8, 4, 2)(torch.zeros(2, 3), torch.arange(2), torch.arange(2))
    with pytest.raises(ValueError, match="take the softmax"):
        by_model = MACSOLoss(8, 3, 2, previous="model")
        by_model(torch.zeros(4, 3), torch.arange(4) % 3, previous=-torch.ones(4, 3))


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


@pytest.mark.heavy
def test_each_process_gets_the_others_newest_predictions(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    mp.spawn(_worker, (tmp_path,), nprocs=2)  # raises what a worker's assertion raises
