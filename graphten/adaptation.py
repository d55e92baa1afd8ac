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
# Axes fitted to a few photos' means would suit those photos better than any new one, so they
# are found in how nodes vary within a photo, with only this much of its mean left in.
PHOTO_SHARE = 0.2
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

    def sample(compute: Callable[..., tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
        """Nodes of the two maps that ``compute`` makes, and their deviations."""
        rows, deviations = [], []
        for part in torch.arange(len(fine)).split(CHUNK):
            chunk = fine[part].float(), coarse[part].float(), None if mask is None else mask[part]
            nodes, counted = to_nodes(torch.cat(compute(*chunk), 1)), inside[part].flatten(1)
            means = counted[:, None].float() @ nodes / counted.sum(1)[:, None, None]
            drawn = counted & (torch.rand(counted.shape, generator=generator) < chance)
            rows.append(nodes[drawn])
            deviations.append(rows[-1] - (1 - PHOTO_SHARE) * means[drawn.nonzero()[:, 0], 0])
        joined = torch.cat(deviations)
        return torch.cat(rows), joined - joined.mean(0)

    width, channels = module.project_fine.out_channels, [fine.shape[1], coarse.shape[1]]
    nodes, deviations = sample(lambda f, c, _: (f, interpolate(c, f.shape[2:])))
    (a, b), (mean_a, mean_b) = deviations.split(channels, 1), nodes.mean(0).split(channels)
    to_a, to_b = _whitening(a, width), _whitening(b, width)
    # Distances between stages mean something only once their axes agree. Rotating both onto
    # their canonical axes makes them agree as well as they can, and keeps them white.
    left, _, right = torch.linalg.svd((a @ to_a).T @ (b @ to_b))
    _set_projection(module.project_fine, to_a @ left, mean_a)
    _set_projection(module.project_coarse, to_b @ right.T, mean_b)

    # Within a stage, what sets a node apart from its neighbours tells more than what they share.
    for graph, gate, sign in (
        (module.context, module.context_gate, -1),
        (module.multi_stage, module.multi_stage_gate, 1),
    ):
        if graph is not None and gate is not None:
            graph.linear.weight.copy_(MESSAGE_GAIN * torch.eye(width))
            graph.linear.bias.zero_()
            gate.fill_(sign)

    nodes, deviations = sample(module.branches)
    axes = _main_axes(deviations, width)[1]
    fused = (nodes - nodes.mean(0)) @ axes
    gain = FUSION_GAIN / (fused.square().mean() + 1e-8).sqrt()
    _set_projection(module.fusion.conv, gain * axes, nodes.mean(0))
    return (gain * fused).sigmoid()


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


def _whitening(centred: Tensor, width: int) -> Tensor:
    _, scale = channel_statistics(centred.T[None, :, :, None])
    variances, axes = _main_axes(centred * scale, width)
    return scale[:, None] * axes * (variances + 0.01 * variances.mean() + 1e-8).rsqrt()


def _main_axes(centred: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The largest variances and their axes, padded with zeros if there are too few."""
    variances, axes = torch.linalg.eigh((centred.T @ centred).double() / len(centred))
    missing = (0, count - len(variances))
    variances, axes = variances.flip(0).clamp(min=0).float(), axes.flip(1).float()
    return nn.functional.pad(variances, missing), nn.functional.pad(axes, missing)


def _set_projection(conv: nn.Conv2d, matrix: Tensor, mean: Tensor) -> None:
    conv.load_state_dict({"weight": matrix.T[..., None, None], "bias": -mean @ matrix})
