"""Predict with the default model, then fit and use a model of one's own.

The photos are scikit-image's CC0 brick, grass and gravel.
"""

import tempfile
from pathlib import Path

from PIL import Image
from skimage import data

from graphten import GraphTEN, fit

PHOTOS = {name: Image.fromarray(getattr(data, name)()) for name in ("brick", "grass", "gravel")}
TILE = 128


def tiles(photo: Image.Image, rows: range) -> list[Image.Image]:
    corners = [(x * TILE, y * TILE) for y in rows for x in range(photo.width // TILE)]
    return [photo.crop((x, y, x + TILE, y + TILE)) for x, y in corners]


def main() -> None:
    model = GraphTEN.from_pretrained()
    print(f"The default model knows {', '.join(model.classes)}:")
    for name, answer in zip(PHOTOS, model.predict(PHOTOS.values()), strict=True):
        print(f"  {name:6} -> {answer.label} ({answer.probability:.0%})")

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, photo in PHOTOS.items():
            (folder / "photos" / name).mkdir(parents=True)
            for number, tile in enumerate(tiles(photo, range(3))):
                tile.save(folder / "photos" / name / f"{number}.png")
        print("\nFitting a model to tiles from the top three quarters of each photo", flush=True)
        fit(folder / "photos").save_pretrained(folder / "my-model")
        model = GraphTEN.from_pretrained(folder / "my-model")

    print("\nIts answers on the bottom quarter, which it has not seen:")
    for name, photo in PHOTOS.items():
        answers = model.predict(tiles(photo, range(3, 4)))
        print(f"  {name:6} -> " + ", ".join(f"{a.label} ({a.probability:.0%})" for a in answers))


if __name__ == "__main__":
    main()
