#!/usr/bin/env bash
# Installs a wheel or a git URL into a new environment outside the checkout, and uses it there.
set -euo pipefail
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export HF_HOME="$scratch/hf" HF_HUB_CACHE="$scratch/hf/hub" GRAPHTEN_CACHE="$scratch/cache"
python3 -m venv venv
venv/bin/pip install --quiet "$1"
venv/bin/python - <<'END'
import pathlib
import numpy
from PIL import Image
from graphten import GraphTEN

for name, side in (("coarse", 8), ("fine", 64)):
    pathlib.Path("photos", name).mkdir(parents=True)
    for seed in range(6):
        noise = numpy.random.default_rng(seed).integers(0, 256, (side, side), numpy.uint8)
        Image.fromarray(noise).resize((128, 128)).save(f"photos/{name}/{seed}.png")
print(GraphTEN.from_pretrained().predict("photos/fine/0.png"))
END
venv/bin/graphten fit photos --out model --report report.html
venv/bin/graphten predict photos/fine/0.png --model model | grep ^fine
venv/bin/graphten predict photos/fine/0.png --model texton.outex
