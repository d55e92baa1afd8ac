"""The paper, read literally."""

import numpy as np

TYPE_OF = {
    "1234": 1,
    "134": 2,
    "123": 3,
    "234": 4,
    "124": 5,
    "12": 6,
    "23": 7,
    "13": 8,
    "14": 9,
    "24": 10,
    "34": 11,
}


def grid(text):
    return np.array([row.split() for row in text.split("/")]).astype(np.uint8)


EXAMPLE = grid(
    "14 10 15 16 9 9 / 22 22 12 16 20 20 / 7 8 14 14 15 15 / "
    "10 12 14 2 15 15 / 0 7 18 18 16 2 / 7 7 2 4 4 16"
)


def textons(image, step=2):
    """Each texton's cell corner, value and type."""
    for y in range(0, image.shape[0] - 1, step):
        for x in range(0, image.shape[1] - 1, step):
            cell = image[y : y + 2, x : x + 2].ravel().tolist()
            for value in set(cell):
                pixels = "".join(str(i + 1) for i in range(4) if cell[i] == value)
                if len(pixels) > 1:
                    yield y, x, value, TYPE_OF[pixels]


def literal_ctm(image, mask=None, group=1):
    counts = np.zeros((256 // group, 11), np.int64)
    for y, x, value, kind in textons(image):
        if mask is None or mask[y : y + 2, x : x + 2].all():
            counts[value // group, kind - 1] += 1
    return counts
