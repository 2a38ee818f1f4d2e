"""MACSO in a plain PyTorch loop. The three marked lines are all that it adds."""

import torch
from torch.utils.data import DataLoader, TensorDataset

from macso.losses import MACSOLoss
from macso.metrics import accuracy, ece

torch.manual_seed(0)
labels = torch.randint(5, (3000,))
inputs = torch.randn(3000, 20) + 2 * torch.eye(5, 20)[labels]
# The loader must also yield each sample's place in the training set.
training = TensorDataset(inputs[:2000], labels[:2000], torch.arange(2000))

model = torch.nn.Sequential(torch.nn.Linear(20, 64), torch.nn.ReLU(), torch.nn.Linear(64, 5))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
penalty = MACSOLoss(num_samples=len(training), num_classes=5, epochs=10)  # 1

for epoch in range(10):
    penalty.set_epoch(epoch)  # 2
    for x, y, indices in DataLoader(training, batch_size=128, shuffle=True):
        logits = model(x)
        loss = torch.nn.functional.cross_entropy(logits, y)
        loss = loss + 1.0 * penalty(logits, y, indices)  # 3
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

probs = model(inputs[2000:]).softmax(1)
print(f"accuracy {accuracy(probs, labels[2000:]):.3f}, ECE {ece(probs, labels[2000:]):.3f}")
