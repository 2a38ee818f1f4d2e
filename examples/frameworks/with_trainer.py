"""MACSO in Hugging Face's Trainer. Then: macso compare predictions --out compared"""

from pathlib import Path

import numpy as np
import torch
import transformers
from toy_data import CLASSES, EPOCHS, SEEDS, SPLITS

from macso.losses import MACSOLoss


class SetEpoch(transformers.TrainerCallback):
    def __init__(self, penalty):
        self.penalty = penalty

    def on_epoch_begin(self, _arguments, state, _control, **_):
        self.penalty.set_epoch(int(state.epoch + 1e-6))


class MACSOTrainer(transformers.Trainer):
    def __init__(self, beta, **arguments):
        super().__init__(**arguments)
        self.beta = beta
        self.penalty = MACSOLoss(len(self.train_dataset), CLASSES, EPOCHS).to(self.args.device)
        self.add_callback(SetEpoch(self.penalty))
        self.model_accepts_loss_kwargs = False  # the loss is a mean, which Trainer must then scale

    def compute_loss(self, model, inputs, return_outputs=False, **_):
        indices = inputs.pop("index")
        outputs = model(**inputs)
        loss = outputs.loss
        if model.training:
            loss = loss + self.beta * self.penalty(outputs.logits, inputs["labels"], indices)
        return (loss, outputs) if return_outputs else loss


def rows_of(split):
    """Tokens stand in for a tokenizer's. Each row also has its index."""
    inputs, labels = SPLITS[split]
    tokens = inputs[:, :CLASSES].argsort(1, descending=True)
    pairs = enumerate(zip(tokens, labels, strict=True))
    return [{"input_ids": ids, "labels": label, "index": index} for index, (ids, label) in pairs]


sizes = {
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
config = transformers.BertConfig(vocab_size=CLASSES, num_labels=CLASSES, pad_token_id=None, **sizes)
for method, beta in (("nll", 0), ("macso", 1)):
    for seed in SEEDS:
        transformers.set_seed(seed)
        settings = transformers.TrainingArguments(
            num_train_epochs=EPOCHS,
            per_device_train_batch_size=128,
            per_device_eval_batch_size=512,
            learning_rate=0.01,
            seed=seed,
            remove_unused_columns=False,  # or else `index` is dropped
            save_strategy="no",
            disable_tqdm=True,
            dataloader_pin_memory=torch.cuda.is_available(),
        )
        model = transformers.BertForSequenceClassification(config)
        trainer = MACSOTrainer(beta, model=model, args=settings, train_dataset=rows_of("train"))
        trainer.train()
        (folder := Path("predictions", method, str(seed))).mkdir(parents=True, exist_ok=True)
        for split in ("val", "test"):
            found = trainer.predict(rows_of(split))
            np.savez(folder / split, logits=found.predictions, labels=found.label_ids)
