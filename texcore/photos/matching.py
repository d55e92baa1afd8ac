"""Which thumbnails show the same picture, though resized, re-encoded, re-exposed or shifted.

Candidates come from the fine pattern of the spectrum's magnitude, which a shift leaves alone.
Phase correlation then aligns each pair. It weighs all frequencies alike, so two pieces of one
weave, which share only a few, do not match. Last, every part of the aligned pair must agree,
so two objects before one background do not match either.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize, unfold

from texcore.photos.thumbnails import SIDE

CANDIDATES = 6
ROUNDS = 4
LEAST_LIKENESS = 0.2  # of two signatures
LEAST_PEAK = 0.4  # unrelated photos reach 0.25
MOST_MISMATCH = 0.4  # 0 is equal and 1 unrelated
MAX_SHIFT = 7
BAND = 2, 18  # cycles across the photo; finer ones do not survive a crop of 5%
CHUNK = 512


def match(thumbnails: Tensor) -> Tensor:
    """A number for each thumbnail, shared by those that a chain of matches joins."""
    signatures = torch.cat([_signature(_detail(part)) for part in thumbnails.split(CHUNK)])
    spectra = torch.cat([_whitened(_detail(part)) for part in thumbnails.split(CHUNK)])
    numbers = queries = torch.arange(len(thumbnails))
    links = [torch.empty(0, 2, dtype=torch.long)]
    for _ in range(ROUNDS):
        pairs = _candidates(signatures, numbers, queries)
        distinct = pairs.sort(1).values.unique(dim=0) if len(pairs) else pairs
        links += [_confirmed(part, spectra, thumbnails) for part in distinct.split(CHUNK)]
        numbers = components(torch.cat(links).tolist(), len(thumbnails))
        # In a long burst, a photo's own matches can crowd out others.
        inside = pairs[numbers[pairs[:, 0]] == numbers[pairs[:, 1]], 0]
        queries = (inside.bincount() == CANDIDATES).nonzero()[:, 0]
        if not len(queries):
            break
    return numbers


def components(links: Sequence[Sequence[int]], count: int) -> Tensor:
    """A number for each of ``count`` items, shared by those that a chain of links joins."""
    if not links:
        return torch.arange(count)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(links)), tuple(np.array(links).T)), shape=(count, count))
    return torch.from_numpy(connected_components(graph, directed=False)[1]).long()


def _candidates(signatures: Tensor, numbers: Tensor, queries: Tensor) -> Tensor:
    """Pairs of a query and a like photo that it is not yet joined to."""
    pairs = []
    for part in queries.split(CHUNK):
        likeness = (signatures[part] @ signatures.T).masked_fill_(numbers[part, None] == numbers, 0)
        values, others = likeness.topk(min(CANDIDATES, len(signatures)), sorted=False)
        both = torch.stack([part[:, None].expand_as(others), others], 2)
        pairs.append(both[values > LEAST_LIKENESS])
    return torch.cat(pairs)


def _confirmed(pairs: Tensor, spectra: Tensor, thumbnails: Tensor) -> Tensor:
    if not len(pairs):
        return pairs
    cross = spectra.new_zeros(len(pairs), SIDE, SIDE // 2 + 1)
    cross[:, _in_band()] = spectra[pairs[:, 0]] * spectra[pairs[:, 1]].conj()
    shifts = torch.arange(-MAX_SHIFT, MAX_SHIFT + 1)
    correlation = torch.fft.irfft2(cross, norm="forward")[:, shifts[:, None], shifts]
    peak, place = correlation.flatten(1).max(1)
    pairs, place = pairs[peak > LEAST_PEAK], place[peak > LEAST_PEAK]
    if not len(pairs):
        return pairs
    first, second = (_blur(_detail(thumbnails[side]), 3) for side in pairs.T)
    rows, columns = (
        (torch.arange(SIDE) - shifts[index, None]) % SIDE
        for index in (place // len(shifts), place % len(shifts))
    )
    second = second[torch.arange(len(pairs))[:, None, None], rows[:, :, None], columns[:, None]]
    return pairs[_worst_mismatch(first, second) < MOST_MISMATCH]


def _worst_mismatch(first: Tensor, second: Tensor) -> Tensor:
    """Over squares of 16 pixels, each free to move by one. A shift spoils the border."""
    edge = MAX_SHIFT + 1
    a = first[:, None, edge:-edge, edge:-edge]
    around = second[:, None, edge - 1 : 1 - edge, edge - 1 : 1 - edge]
    b = unfold(around, 3).unflatten(2, a.shape[2:])
    mismatch = avg_pool2d((a - b).square(), 16, 8) / (avg_pool2d(a * a + b * b, 16, 8) + 0.03)
    return mismatch.amin(1).amax((1, 2))


def _detail(thumbnails: Tensor) -> Tensor:
    """Each pixel's difference from its surroundings, in units of the local contrast."""
    x = (thumbnails - thumbnails.amin((1, 2), keepdim=True)).float()  # a blank one is then zero
    x = x - _blur(x, 7)
    energy = _blur(x.square(), 9)
    return x * (energy + 0.1 * energy.mean((1, 2), keepdim=True) + 0.5).rsqrt()


def _signature(detail: Tensor) -> Tensor:
    magnitude = torch.fft.fftshift(torch.fft.fft2(detail * _window()).abs(), (1, 2))
    middle = SIDE // 2
    pattern = magnitude / (_blur(magnitude, 5) + 1e-3)
    pattern = pattern[:, middle - 15 : middle + 16, middle : middle + 16].flatten(1)
    return normalize(pattern - pattern.mean(1, keepdim=True))


def _whitened(detail: Tensor) -> Tensor:
    """The band's frequencies at nearly one strength, scaled so that a perfect match peaks at 1."""
    spectrum = torch.fft.rfft2(detail * (4 * _window()).clamp(max=1))
    magnitude = spectrum.abs()
    spectrum /= magnitude + 0.3 * magnitude.mean((1, 2), keepdim=True) + 1e-6
    energy = torch.fft.irfft2(spectrum * _in_band(), norm="ortho").square().sum((1, 2))
    return spectrum[:, _in_band()] * (energy[:, None] + 1e-6).rsqrt()


def _in_band() -> Tensor:
    radius = SIDE * torch.hypot(torch.fft.fftfreq(SIDE)[:, None], torch.fft.rfftfreq(SIDE))
    return (radius >= BAND[0]) & (radius <= BAND[1])


def _window() -> Tensor:
    hann = torch.hann_window(SIDE + 2, periodic=False)[1:-1]
    return hann[:, None] * hann


def _blur(x: Tensor, side: int) -> Tensor:
    """A box filter, as two matrix products."""
    near = ((torch.arange(SIDE)[:, None] - torch.arange(SIDE)).abs() <= side // 2).float()
    near /= near.sum(1, keepdim=True)
    return near @ x @ near.T
