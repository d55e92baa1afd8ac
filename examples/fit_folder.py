"""Fit a model to class folders. Usage: python examples/fit_folder.py PHOTOS OUT"""

import sys

from graphten import fit

photos, out = sys.argv[1:]
model = fit(photos)
print(model.estimate)
model.save_pretrained(out)
