"""What the distributed test runs, once alone and once under torchrun."""

import json
import sys
from pathlib import Path

from lightning import Trainer

from graphten import GraphTENModule, MaterialDataModule, fit
from texcore import distributed


def work(photos, out):
    options = {"distributed": True, "precision": "fp32", "device": "cpu"}
    data = MaterialDataModule(photos, batch_size=4)
    model = fit(data, backbone="resnet18.a1_in1k", image_size=64, **options)
    model.save_pretrained(out / "model")
    estimate, answers = model.estimate, model.predict(photos, **options)
    processes = distributed.world_size()
    trainer = Trainer(
        accelerator="cpu",
        devices=processes,
        strategy="ddp" if processes > 1 else "auto",
        max_epochs=1,
        logger=False,
        enable_checkpointing=False,
    )
    module = GraphTENModule(model)
    (figures,) = trainer.validate(module, data)
    trainer.fit(module, data)
    return {
        "estimate": str(estimate),
        "labels": [[answer.path, answer.label] for answer in answers],
        "probabilities": [answer.probability for answer in answers],
        "validation": figures,
        "trained_on": float(trainer.callback_metrics["train_photos"]),
    }


if __name__ == "__main__":
    photos, out = map(Path, sys.argv[1:])
    result = work(photos, out)
    (out / f"{distributed.rank()}.json").write_text(json.dumps(result))
    distributed.leave()
