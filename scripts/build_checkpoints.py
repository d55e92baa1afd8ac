"""Rebuild the checkpoints that ship inside the package.

Usage: python scripts/build_checkpoints.py DATA, where DATA holds the folder ``fmd``.
"""

import argparse
from pathlib import Path

from graphten import fit
from graphten.names import BUNDLED, DEFAULT_BACKBONE, DEFAULT_MODEL
from texcore.checkpoints.config import Credit

FMD = Credit(
    data="The Flickr Material Database, by Sharan, Rosenholtz and Adelson. Its photos are by "
    "Flickr users, under Creative Commons licences.",
    terms="Research use only, as for its training data; the code's MIT licence does not apply.",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data

    model = fit(data / "fmd" / "image", backbone=DEFAULT_BACKBONE)
    model.configure(credit=FMD)
    model.save_head(BUNDLED / DEFAULT_MODEL, overwrite=True)


if __name__ == "__main__":
    main()
