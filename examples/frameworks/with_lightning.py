"""MACSO in Lightning. Then: macso compare predictions --out compared"""

from pathlib import Path

import lightning
import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset
from toy_data import CLASSES, EPOCHS, FEATURES, SEEDS, SPLITS

from macso.losses import MACSOLoss


class Classifier(lightning.LightningModule):
    def __init__(self, num_samples, beta):
        super().__init__()
        hidden = torch.nn.Linear(FEATURES, 64), torch.nn.ReLU()
        self.network, self.beta = torch.nn.Sequential(*hidden, torch.nn.Linear(64, CLASSES)), beta
        # As a submodule, it follows the device and is saved in checkpoints.
        self.penalty = MACSOLoss(num_samples, CLASSES, EPOCHS)

    def on_train_epoch_start(self):
        self.penalty.set_epoch(self.current_epoch)

    def training_step(self, batch):
        inputs, labels, indices = batch
        logits = self.network(inputs)
        loss = torch.nn.functional.cross_entropy(logits, labels)
        return loss + self.beta * self.penalty(logits, labels, indices)

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), 0.01)


inputs, labels = SPLITS["train"]
training = TensorDataset(inputs, labels, torch.arange(len(labels)))  # with each row's index
for method, beta in (("nll", 0), ("macso", 1)):
    for seed in SEEDS:
        lightning.seed_everything(seed, verbose=False)
        model = Classifier(len(training), beta)
        trainer = lightning.Trainer(max_epochs=EPOCHS, barebones=True)
        trainer.fit(model, DataLoader(training, batch_size=128, shuffle=True))
        (folder := Path("predictions", method, str(seed))).mkdir(parents=True, exist_ok=True)
        for split in ("val", "test"):
            inputs, labels = SPLITS[split]
            np.savez(folder / split, logits=model.eval().network(inputs).detach(), labels=labels)
