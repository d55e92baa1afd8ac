"""Name the material in some photos. Usage: python examples/predict.py PHOTOS..."""

import sys

from graphten import GraphTEN

model = GraphTEN.from_pretrained()
for answer in model.predict(sys.argv[1:]):
    print(f"{answer.path}: {answer.label} ({answer.probability:.0%})")
