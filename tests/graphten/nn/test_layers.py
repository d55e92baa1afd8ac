"""Each layer against a literal, loop-written reading of its equation."""

import itertools
import math

import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import gradcheck
from torch.func import functional_call
from torch.testing import assert_close

from graphten.nn import (
    ContextAwareGraph,
    Fusion,
    MultiStageGraph,
    PatchEncoding,
    PrimitiveCorrelation,
    dilated_context,
    edges,
    knn_edges,
    moment_pooling,
    salient_pooling,
)
from tests.helpers import DEVICES

sides = st.integers(1, 7)
batches = st.integers(1, 3)


def rand(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def randomised(layer):
    for seed, parameter in enumerate(layer.double().parameters()):
        parameter.data = rand(*parameter.shape, seed=10 + seed) / 2
    return layer


def nearest(point, candidates, k, skip=None):
    indices = [j for j in range(len(candidates)) if j != skip]
    return sorted(indices, key=lambda j: (point - candidates[j]).norm().item())[:k]


def literal_context_graph(layer, nodes, k, loop=True):
    out = []
    for i, x in enumerate(nodes):
        total, mu = torch.zeros_like(x), 0.0
        for j in nearest(x, nodes, k, None if loop else i):
            g = torch.exp(-layer.log_gamma.exp() * (x - nodes[j]).square().sum() / len(x))
            total, mu = total + g * nodes[j], mu + g
        out.append(torch.tanh(layer.linear(total / (mu or 1))))
    return torch.stack(out)


def literal_context(x, k, d):
    out = torch.zeros_like(x)
    height, width = x.shape[-2:]
    steps = range(-(k // 2), k // 2 + 1)
    for u, v, i, j in itertools.product(range(height), range(width), steps, steps):
        if (i, j) != (0, 0) and 0 <= u + i * d < height and 0 <= v + j * d < width:
            out[..., u, v] += x[..., u + i * d, v + j * d] / (k * k - 1)
    return out


@given(batches, st.integers(1, 12), st.integers(1, 12), st.integers(1, 14), st.booleans())
def test_edges_are_each_images_nearest_nodes(batch, n, m, k, bipartite):
    target, source = rand(batch, n, 3), rand(batch, m, 3, seed=1) if bipartite else None
    pool = target if source is None else source
    expected = [
        (b * pool.shape[1] + j, b * n + i)
        for b in range(batch)
        for i in range(n)
        for j in nearest(target[b, i], pool[b], k, None if bipartite else i)
    ]
    assert list(map(tuple, knn_edges(target, k, source, loop=False).T.tolist())) == expected


def test_edges_do_not_depend_on_chunks_autocast_or_a_shared_offset(monkeypatch):
    x = rand(2, 60, 32).float()
    expected = knn_edges(x, 5, loop=False)
    monkeypatch.setattr(edges, "CHUNK_DISTANCES", 7 * 60)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(knn_edges(x + 300, 5, loop=False), expected)


@given(batches, st.integers(1, 9), st.integers(1, 10))
def test_context_aware_graph_is_equation_1(batch, n, k):
    layer, x = randomised(ContextAwareGraph(3, 4)), rand(batch, n, 3)
    expected = torch.cat([literal_context_graph(layer, nodes, k) for nodes in x])
    assert_close(layer(x.flatten(0, 1), knn_edges(x, k)), expected)


@given(batches, sides, sides, st.sampled_from([3, 5]), st.integers(1, 3))
def test_dilated_context_is_equation_2(batch, height, width, k, d):
    x = rand(batch, 2, height, width)
    assert_close(dilated_context(x, k, d), literal_context(x, k, d))


@given(batches, sides, sides, st.integers(1, 8))
def test_multi_stage_graph_is_equations_3_and_4(batch, n, m, k):
    layer = randomised(MultiStageGraph(3, 4))
    target, source = rand(batch, n, 3), rand(batch, m, 3, seed=1)
    expected = [
        torch.tanh(layer.linear(source[b, nearest(target[b, i], source[b], k)].mean(0)))
        for b in range(batch)
        for i in range(n)
    ]
    out = layer((source.flatten(0, 1), target.flatten(0, 1)), knn_edges(target, k, source))
    assert_close(out, torch.stack(expected))


def test_fusion_is_equation_5():
    layer, a, b = randomised(Fusion(5, 4)), rand(2, 2, 3, 4), rand(2, 3, 3, 4, seed=1)
    out = layer(a, b)
    for n, u, v in itertools.product(range(2), range(3), range(4)):
        z = layer.conv.weight[:, :, 0, 0] @ torch.cat([a[n, :, u, v], b[n, :, u, v]])
        assert_close(out[n, :, u, v], 1 / (1 + torch.exp(-z - layer.conv.bias)))


@given(sides, st.integers(1, 9))
def test_patch_encoding_is_equations_6_to_9(height, width):
    layer, x = randomised(PatchEncoding(2, codewords=3)), rand(1, 2, height, width)
    codebook, smoothing = layer.codebook.tolist(), layer.log_smoothing.exp().tolist()
    total, mass = [[0.0, 0.0] for _ in codebook], 0.0
    for side, weight in zip((3, 5, 7), (0.35, 0.45, 0.2), strict=True):
        rows, columns = min(side, height), min(side, width)
        for top, left in itertools.product(range(height - rows + 1), range(width - columns + 1)):
            for v in x[0, :, top : top + rows, left : left + columns].flatten(1).T.tolist():
                pairs = zip(codebook, smoothing, strict=True)
                e = [math.exp(-s * math.dist(v, c) ** 2) for c, s in pairs]
                for k, d in itertools.product(range(3), range(2)):
                    total[k][d] += weight * e[k] / sum(e) * (v[d] - codebook[k][d])
                mass += weight
    assert_close(layer(x)[0], torch.tensor(total, dtype=torch.float64) / mass)


def test_the_correlation_module_composes_the_equations():
    layer = randomised(PrimitiveCorrelation(5, 6, width=3, neighbours=3, cross_neighbours=2))
    fine, coarse = rand(1, 5, 6, 8), rand(1, 6, 3, 4, seed=1)
    a, b = layer.project_fine(fine)[0], layer.project_coarse(coarse)[0]
    messages = literal_context_graph(layer.context, a.flatten(1).T, 3, loop=False)
    within = a + layer.context_gate * messages.T.reshape(a.shape)
    a_context, b_context = literal_context(a, 3, 2), literal_context(b, 3, 1).flatten(1).T
    across = torch.zeros_like(a)
    for u, v in itertools.product(range(6), range(8)):
        mean = b.flatten(1)[:, nearest(a_context[:, u, v], b_context, 2)].mean(1)
        message = torch.tanh(layer.multi_stage.linear(mean))
        across[:, u, v] = b[:, u // 2, v // 2] + layer.multi_stage_gate.flatten() * message
    assert_close(layer(fine, coarse), layer.fusion(within[None], across[None]))


@pytest.mark.parametrize(
    ("layer", "shapes"),
    [
        (PrimitiveCorrelation(2, 3, 2, 3, 2), [(2, 2, 4, 6), (2, 3, 2, 3)]),
        (PatchEncoding(3, 4), [(2, 3, 4, 6)]),
    ],
)
def test_gradients_of_inputs_and_every_weight(layer, shapes):
    names, weights = zip(*randomised(layer).named_parameters(), strict=True)
    inputs = [rand(*shape, seed=i).requires_grad_() for i, shape in enumerate(shapes)]

    def run(*tensors):
        return functional_call(
            layer, dict(zip(names, tensors, strict=False)), tensors[len(names) :]
        )

    assert gradcheck(run, (*weights, *inputs), fast_mode=True)
    gradients = torch.autograd.grad(layer(*inputs).square().sum(), weights)
    assert all(gradient.abs().max() > 0 for gradient in gradients)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("size", [(1, 1), (2, 9), (14, 14)])
def test_every_precision_and_size(device, dtype, autocast, size):
    torch.manual_seed(0)
    graphs, encoding = PrimitiveCorrelation(8, 8, 8), PatchEncoding(8)
    fine, coarse = rand(1, 8, *size).float(), rand(1, 8, *(-(-s // 2) for s in size)).float()
    expected = encoding(graphs(fine, coarse))
    stored = torch.float32 if autocast else dtype
    graphs, encoding, fine, coarse = (
        x.to(device, stored) for x in (graphs, encoding, fine, coarse)
    )
    with torch.autocast(device, dtype, enabled=autocast and dtype != torch.float32):
        out = encoding(graphs(fine, coarse))
    assert out.dtype == dtype
    assert_close(out.float().cpu(), expected, atol=2e-3, rtol=0.03)
    out.sum().backward()
    assert all(p.grad.isfinite().all() for p in (*graphs.parameters(), *encoding.parameters()))


def test_an_image_does_not_depend_on_its_batch():
    layer = randomised(PrimitiveCorrelation(4, 4, 4))
    fine, coarse = rand(3, 4, 6, 6), rand(3, 4, 3, 3, seed=1)
    assert_close(layer(fine, coarse)[1:2], layer(fine[1:2], coarse[1:2]))


@given(st.integers(1, 5), st.integers(3, 7), st.integers(3, 7))
def test_moment_pooling_is_a_matrix_square_root(channels, height, width):
    x = rand(2, channels, height, width)
    roots = []
    for image in x.flatten(2).numpy():
        roots.append(torch.tensor(scipy.linalg.sqrtm(image @ image.T / (image**2).sum())).flatten())
    pooled, roots = moment_pooling(x, steps=20), torch.stack(roots)
    assert_close(pooled @ pooled.T, roots @ roots.T, atol=1e-6, rtol=0)
    assert gradcheck(moment_pooling, x.requires_grad_(), fast_mode=True)


def test_salient_pooling_equals_its_equation():
    x = torch.randn(2, 5, 3, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    for maps, pooled in zip(x, salient_pooling(x), strict=True):
        departures = [node - 0.8 * maps.mean((1, 2)) for node in maps.flatten(1).T]
        total = sum(z.norm() ** 3 * z for z in departures)
        torch.testing.assert_close(pooled, total / total.norm())
    assert torch.autograd.gradcheck(salient_pooling, x.requires_grad_())
