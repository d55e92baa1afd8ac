"""Second-order pooling."""

import torch
from torch import Tensor

from graphten.nn.edges import mask_at, to_nodes
from graphten.nn.precision import no_autocast, widened


def moment_pooling(x: Tensor, mask: Tensor | None = None, steps: int = 5) -> Tensor:
    r"""The matrix square root of a map's second moments, scaled to a trace of one before it.

    .. math::
        \Big(\sum_i x_i x_i^\top \big/ \sum_i \lVert x_i \rVert^2\Big)^{1/2}

    The root lifts directions that few positions take, such as those of a small defect.

    Args:
        x: (B, C, H, W).
        mask: (B, 1, any, any), from 0 to 1.
        steps: Of the Newton-Schulz iteration, which needs only matrix products. Few steps
            leave the weakest directions, which are noise, small.

    Returns:
        The :func:`upper_triangle` of the root, (B, C (C + 1) / 2).
    """
    with no_autocast(x):
        nodes = widened(to_nodes(x))
        weighted = nodes if mask is None else nodes * to_nodes(mask_at(mask, x))
        moments = weighted.mT @ nodes
        root = moments / (moments.diagonal(dim1=1, dim2=2).sum(1)[:, None, None] + 1e-8)
        inverse = identity = torch.eye(x.shape[1], dtype=root.dtype, device=x.device)
        for _ in range(steps):
            correction = 1.5 * identity - 0.5 * inverse @ root
            root, inverse = root @ correction, correction @ inverse
        return upper_triangle(root).to(x.dtype)


def upper_triangle(matrices: Tensor) -> Tensor:
    """Symmetric (B, C, C) → (B, C (C + 1) / 2), with the same inner products."""
    size = matrices.shape[1]
    rows, columns = torch.triu_indices(size, size, device=matrices.device)
    scale = (1 + (rows != columns).to(matrices.dtype)).sqrt()
    return matrices.flatten(1)[:, rows * size + columns] * scale
