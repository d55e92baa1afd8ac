"""Make the README's pictures from scikit-image's CC0 photos of brick, grass and gravel.

Usage: python -m scripts.make_figures, with the dev extra and chromedriver installed.
"""

import importlib
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

from graphten import fit

FIGURES = Path(__file__).parent.parent / "docs" / "figures"
SIDE = 85


def write_tiles(root: Path, photos: dict[str, Image.Image]) -> None:
    """From the upper halves, with one copy and one wrong label for the report to find."""
    for name, photo in photos.items():
        (root / name).mkdir(parents=True)
        for row, column in product(range(3), range(6)):
            box = column * SIDE, row * SIDE, (column + 1) * SIDE, (row + 1) * SIDE
            photo.crop(box).save(root / name / f"{row}{column}.png")
    Image.open(root / "grass" / "00.png").save(root / "grass" / "00 copy.jpg")
    (root / "brick" / "25.png").rename(root / "gravel" / "26.png")


def main() -> None:
    photos = {name: Image.fromarray(getattr(data, name)()) for name in ("brick", "grass", "gravel")}
    brick, grass, gravel = (np.asarray(photo)[256:] for photo in photos.values())
    y, x = np.mgrid[:256, :512]
    ground = np.where(x + 40 * np.sin(y / 45) < 190, brick, gravel)
    scene = np.where(np.hypot(x - 400, y - 170) < 115, grass, ground)
    pages = importlib.import_module("tests.browser")
    with tempfile.TemporaryDirectory() as folder, pages.chromium() as browser:
        write_tiles(Path(folder, "photos"), photos)
        model = fit(Path(folder, "photos"), report=Path(folder, "report.html"))
        model.map(scene).save(FIGURES / "map.jpg", overwrite=True)
        pages.show(browser, Path(folder, "report.html"), 900, 1440)
        browser.save_screenshot(FIGURES / "report.png")


if __name__ == "__main__":
    main()
