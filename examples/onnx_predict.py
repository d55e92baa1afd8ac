"""Predict with onnxruntime, NumPy and Pillow alone, from 8-bit photos.

Usage: python examples/onnx_predict.py MODEL.onnx PHOTO...
"""

import json
import sys

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

session = onnxruntime.InferenceSession(sys.argv[1])
metadata = session.get_modelmeta().custom_metadata_map
classes, spec = json.loads(metadata["classes"]), json.loads(metadata["preprocessing"])

for path in sys.argv[2:]:
    photo = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    photo = photo.resize((spec["size"], spec["size"]), Image.Resampling.BICUBIC, reducing_gap=3)
    pixels = (np.asarray(photo) / 255 - spec["mean"]) / spec["std"]
    batch = pixels.transpose(2, 0, 1)[None].astype(np.float32)
    logits = session.run(None, {"photos": batch})[0][0]
    probability = 1 / np.exp(logits - logits.max()).sum()
    print(f"{classes[logits.argmax()]}  {probability:.1%}  {path}")
