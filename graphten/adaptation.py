"""Set the head's weights from unlabelled stage maps: whitening, alignment and k-means."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from graphten.nn import PatchEncoding, PrimitiveCorrelation, to_nodes
from graphten.nn.edges import mask_at

NODES = 16_384  # enough for the covariance of 2,048 channels
CHUNK = 16
KMEANS_STEPS = 10
SHARPNESS = 8.0  # smoothing × the mean squared distance to the nearest codeword
MESSAGE_GAIN = 0.5
FUSION_GAIN = 0.25  # keeps the sigmoid from flattening the rare nodes that moments rely on


def channel_statistics(maps: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Each channel's mean and inverse deviation, over all positions inside the mask.

    Positions are many even when photos are few. Nearly dead channels are not blown up.
    """
    shares = _shares(maps, mask)

    def average(compute: Callable[[Tensor], Tensor]) -> Tensor:
        chunks = zip(maps.split(CHUNK), shares.split(CHUNK), strict=True)
        sums = [(compute(chunk.float()) * share).sum((0, 2, 3)) for chunk, share in chunks]
        return torch.stack(sums).sum(0) / shares.sum()

    mean = average(lambda x: x)
    deviation = average(lambda x: (x - mean[:, None, None]).square()).sqrt()
    return mean, 1 / (deviation + 0.05 * deviation.mean() + 1e-8)


def adapt_correlation(
    module: PrimitiveCorrelation,
    fine: Tensor,
    coarse: Tensor,
    mask: Tensor | None,
    generator: torch.Generator,
) -> Tensor:
    """Whiten both stages into one shared space, and fuse along the main axes of the result.

    Returns:
        A sample of the fused nodes, (N, width).
    """
    inside = _shares(fine, mask) > 0
    chance = NODES / inside.sum()

    def sample(compute: Callable[[Tensor, Tensor, Tensor | None], tuple[Tensor, Tensor]]) -> Tensor:
        rows = []
        for part in torch.arange(len(fine)).split(CHUNK):
            chunk = fine[part].float(), coarse[part].float(), None if mask is None else mask[part]
            nodes = to_nodes(torch.cat(compute(*chunk), 1)).flatten(0, 1)
            drawn = torch.rand(len(nodes), generator=generator) < chance
            rows.append(nodes[drawn & inside[part].flatten()])
        return torch.cat(rows)

    width = module.project_fine.out_channels
    pairs = sample(lambda f, c, _: (f, interpolate(c, f.shape[2:])))
    a, b = pairs.split([fine.shape[1], coarse.shape[1]], 1)
    to_a, to_b = _whitening(a, width), _whitening(b, width)
    # Distances between stages mean something only once their axes agree. Rotating both onto
    # their canonical axes makes them agree as well as they can, and keeps them white.
    left, _, right = torch.linalg.svd(((a - a.mean(0)) @ to_a).T @ ((b - b.mean(0)) @ to_b))
    _set_projection(module.project_fine, to_a @ left, a.mean(0))
    _set_projection(module.project_coarse, to_b @ right.T, b.mean(0))

    # Within a stage, what sets a node apart from its neighbours tells more than what they share.
    for graph, gate, sign in (
        (module.context, module.context_gate, -1),
        (module.multi_stage, module.multi_stage_gate, 1),
    ):
        if graph is not None and gate is not None:
            graph.linear.weight.copy_(MESSAGE_GAIN * torch.eye(width))
            graph.linear.bias.zero_()
            gate.fill_(sign)

    joined = sample(module.branches)
    centred = joined - joined.mean(0)
    variances, axes = _main_axes(centred, width)
    axes = FUSION_GAIN * axes / (variances.mean() + 1e-8).sqrt()
    _set_projection(module.fusion.conv, axes, joined.mean(0))
    return (centred @ axes).sigmoid()


def adapt_encoding(module: PatchEncoding, nodes: Tensor, generator: torch.Generator) -> None:
    """Take the codebook from k-means."""
    count = len(module.codebook)
    centres = nodes[
        torch.randperm(max(len(nodes), count), generator=generator)[:count] % len(nodes)
    ]
    for _ in range(KMEANS_STEPS):
        distances, nearest = torch.cdist(nodes, centres).min(1)
        centres = centres.scatter_reduce(
            0, nearest[:, None].expand_as(nodes), nodes, "mean", include_self=False
        )
    module.codebook.copy_(centres)
    module.log_smoothing.fill_((SHARPNESS / (distances.square().mean() + 1e-3)).log())


def _shares(maps: Tensor, mask: Tensor | None) -> Tensor:
    return torch.ones(maps[:, :1].shape) if mask is None else mask_at(mask, maps)


def _whitening(nodes: Tensor, width: int) -> Tensor:
    _, scale = channel_statistics(nodes.T[None, :, :, None])
    variances, axes = _main_axes((nodes - nodes.mean(0)) * scale, width)
    return scale[:, None] * axes * (variances + 0.01 * variances.mean() + 1e-8).rsqrt()


def _main_axes(centred: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The largest variances and their axes, padded with zeros if there are too few."""
    variances, axes = torch.linalg.eigh((centred.T @ centred).double() / len(centred))
    missing = (0, count - len(variances))
    variances, axes = variances.flip(0).clamp(min=0).float(), axes.flip(1).float()
    return nn.functional.pad(variances, missing), nn.functional.pad(axes, missing)


def _set_projection(conv: nn.Conv2d, matrix: Tensor, mean: Tensor) -> None:
    conv.load_state_dict({"weight": matrix.T[..., None, None], "bias": -mean @ matrix})
