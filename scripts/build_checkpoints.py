"""Rebuild the checkpoints that ship inside the package.

Usage: python scripts/build_checkpoints.py DATA, where DATA holds ``fmd`` and ``outex_tc10``.
"""

import argparse
from pathlib import Path

import texton
from graphten import fit
from graphten.benchmark.outex import read_outex_list
from graphten.names import BUNDLED, DEFAULT_BACKBONE, DEFAULT_MODEL
from texcore.checkpoints.config import Credit
from texcore.data import Dataset
from texton import classifier

TERMS = "Research use only, as for its training data; the code's MIT licence does not apply."
OUTEX = Credit(
    data="The training list of Outex TC10, by Ojala et al., University of Oulu.",
    terms=TERMS,
    limits="It knows 24 particular samples at one distance, and names one of them for any photo.",
)
FMD = Credit(
    data="The Flickr Material Database, by Sharan, Rosenholtz and Adelson. Its photos are by "
    "Flickr users, under Creative Commons licences.",
    terms=TERMS,
    limits="The score is a development score: this data set shaped the defaults. Its photos are "
    "close-ups, and the model does far worse on others, such as waste or patches of rooms. "
    "It names one of its ten classes for any photo. For your own photos, fit your own model.",
)


def build_fmd(data: Path) -> None:
    model = fit(data / "fmd" / "image", backbone=DEFAULT_BACKBONE)
    model.configure(credit=FMD)
    model.save_head(BUNDLED / DEFAULT_MODEL, overwrite=True)


def build_outex(data: Path) -> None:
    model = texton.fit(Dataset(read_outex_list(data / "outex_tc10", "000", "train")))
    model.configure(credit=OUTEX)
    model.save_pretrained(classifier.BUNDLED / classifier.DEFAULT_MODEL, overwrite=True)


def main() -> None:
    builders = {DEFAULT_MODEL: build_fmd, classifier.DEFAULT_MODEL: build_outex}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=builders)
    args = parser.parse_args()
    for name in [args.only] if args.only else builders:
        builders[name](args.data)


if __name__ == "__main__":
    main()
