"""How often each named GraphTEN's ONNX file gives PyTorch's label.

Usage: python benchmarks/onnx_agreement.py PHOTOS
"""

import argparse
import tempfile
from pathlib import Path

import onnxruntime
import torch

from graphten import GraphTEN
from graphten.names import BUNDLED
from texcore.checkpoints.locating import bundled_in
from texcore.inference import Runner
from texcore.photos import find_photos
from texcore.stacking import stack_stages


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    paths = list(find_photos(parser.parse_args().photos))
    for name in bundled_in(BUNDLED):
        model = GraphTEN.from_pretrained(name)
        with tempfile.TemporaryDirectory() as folder:
            model.export_onnx(Path(folder, "model.onnx"))
            session = onnxruntime.InferenceSession(Path(folder, "model.onnx"))
        stages = stack_stages(Runner(model, precision="fp32"), paths, progress=False)
        same = 0
        for number, path in enumerate(paths):
            ours = model.forward_head([stage[number, None] for stage in stages])
            (theirs,) = session.run(None, {"photos": model.transform(path)[None].numpy()})
            same += int(ours.argmax()) == theirs.argmax()
        print(f"{name}: {same} of {len(paths)}", flush=True)


if __name__ == "__main__":
    main()
