import torch


class ConfidencePenalty(torch.nn.Module):
    def __init__(self, weight):
        super().__init__()
        self.weight = weight

    def forward(self, logits, labels):
        entropy = -(logits.softmax(1) * logits.log_softmax(1)).sum(1).mean()
        return torch.nn.functional.cross_entropy(logits, labels) - self.weight * entropy
