"""Fine-tune with a Lightning Trainer. Usage: python examples/finetune.py PHOTOS OUT"""

import sys

from lightning import Trainer
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint

from graphten import GraphTENModule, MaterialDataModule, fit

photos, out = sys.argv[1:]
data = MaterialDataModule(photos)
module = GraphTENModule(fit(data), unfreeze="head")

best = ModelCheckpoint(monitor="val_loss")
trainer = Trainer(max_epochs=5, callbacks=[best, EarlyStopping("val_loss")])
trainer.fit(module, data)

GraphTENModule.load_from_checkpoint(best.best_model_path).model.save_pretrained(out)
