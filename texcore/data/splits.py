"""Seeded splits that spread each class evenly and never divide a group."""

import numpy as np
import torch
from torch import Tensor

NEVER_HELD_OUT = -1


def assign_folds(targets: Tensor, groups: Tensor, folds: int, seed: int) -> Tensor:
    """Give each photo a fold from 0 up, using at most ``folds`` of them.

    Every fold leaves photos of every class to train on. A group that would take a class's
    last photos with it gets :data:`NEVER_HELD_OUT`.
    """
    labels = targets.numpy()
    members = _members(groups, seed)
    members.sort(key=len, reverse=True)
    members.sort(key=lambda photos: int(labels[photos[0]]))

    totals = np.bincount(labels)
    most_groups = np.bincount([c for photos in members for c in set(labels[photos])]).max()
    counts = np.zeros((len(totals), min(folds, most_groups)), np.int64)
    sizes = np.zeros(counts.shape[1], np.int64)
    result = np.full(len(labels), NEVER_HELD_OUT)
    for photos in members:
        classes, added = np.unique(labels[photos], return_counts=True)
        after = counts[classes] + added[:, None]
        allowed = np.flatnonzero((after < totals[classes, None]).all(0))
        if len(allowed):
            crowding = (after / totals[classes, None]).sum(0)
            fold = allowed[np.lexsort((sizes[allowed], crowding[allowed]))[0]]
            counts[classes, fold] += added
            sizes[fold] += len(photos)
            result[photos] = fold
    return torch.from_numpy(result)


def fold_masks(folds: Tensor) -> list[Tensor]:
    """For each fold, which photos it holds out."""
    return [folds == fold for fold in folds.unique() if fold != NEVER_HELD_OUT]


def even_sample(targets: Tensor, groups: Tensor, size: int, seed: int) -> Tensor:
    """Indices of ``size`` photos at most, taken from the classes, and their groups, in turn."""
    turn_in_group = np.zeros(len(targets), np.int64)
    shuffled = []
    for photos in _members(groups, seed):
        turn_in_group[photos] = np.arange(len(photos))
        shuffled += photos
    order = np.array(shuffled)[np.argsort(turn_in_group[shuffled], kind="stable")]
    taken = np.zeros(int(targets.max()) + 1, np.int64)
    turn_in_class = np.zeros(len(order), np.int64)
    for position, label in enumerate(targets.numpy()[order]):
        turn_in_class[position] = taken[label]
        taken[label] += 1
    return torch.from_numpy(np.sort(order[np.argsort(turn_in_class, kind="stable")[:size]]))


def _members(groups: Tensor, seed: int) -> list[list[int]]:
    """The photos of each group, with the groups in random order."""
    members: dict[int, list[int]] = {}
    for photo, group in enumerate(groups.tolist()):
        members.setdefault(group, []).append(photo)
    lists = list(members.values())
    return [lists[i] for i in np.random.default_rng(seed).permutation(len(lists))]
