"""An algorithm of one's own: half of the loss is on inputs that were nudged to raise it."""

import torch


class Adversarial(torch.nn.Module):
    def __init__(self, size):
        super().__init__()
        self.size = size

    def forward(self, step):
        inputs = step.inputs.clone().requires_grad_()
        clean = step.loss(step.network(inputs), step.labels)
        (slope,) = torch.autograd.grad(clean, inputs, retain_graph=True)
        nudged = step.network(step.inputs + self.size * slope.sign())
        return (clean + step.loss(nudged, step.labels, remember=False)) / 2
