import itertools
import threading
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from skimage import data
from skimage.feature import graycomatrix, graycoprops

import texton
from tests.helpers import DEVICES
from tests.texton.reference import EXAMPLE, grid, literal_ctm, textons
from texcore.errors import InputError
from texton import counts, local


@st.composite
def images(draw, least=0, lead=()):
    """Few distinct values, so that every type occurs, including those at both ends of the range."""
    shape = (*lead, draw(st.integers(least, 15)), draw(st.integers(least, 15)))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    return rng.choice(np.array([0, 127, 128, 255], np.uint8), shape)


def mask_for(image):
    return np.random.default_rng(0).random(image.shape[-2:]) < 0.85


@pytest.mark.parametrize("device", DEVICES)
def test_the_worked_example(device):
    result = texton.ctm(torch.tensor(EXAMPLE, device=device))
    assert (result.dtype, result.device.type, result.max()) == (torch.int64, device, 1)
    expected = [(7, 4), (9, 6), (14, 3), (15, 1), (16, 9), (16, 10), (18, 6), (20, 11), (22, 11)]
    assert [(level, kind + 1) for level, kind in result.nonzero().tolist()] == expected


def test_all_fifteen_equality_patterns():
    cells = np.array(list(itertools.product([3, 70, 200, 255], repeat=4)), np.uint8)
    assert len({(cell[:, None] == cell).tobytes() for cell in cells}) == 15
    cells = cells.reshape(-1, 2, 2)
    expected = np.stack([literal_ctm(cell) for cell in cells])
    assert_array_equal(texton.ctm(cells), expected)
    assert_array_equal(texton.texton_types(cells)[:, 0, 0], expected.any(1))


@given(images(lead=(2, 3)), st.sampled_from([1, 4, 8, 16]), st.booleans())
def test_counts_equal_the_literal_loop(batch, group, masked):
    mask = mask_for(batch) if masked else None
    expected = [[literal_ctm(image, mask, group) for image in row] for row in batch]
    assert_array_equal(texton.cctm(batch, group, mask), expected)


@given(images(lead=(3,)), st.sampled_from([16, 70_000]), st.sampled_from([1, 3]))
def test_chunks_and_threads_change_nothing(batch, chunk, threads):
    mask = mask_for(batch)
    with (
        patch.object(counts, "CPU_CHUNK", chunk),
        patch.object(torch, "get_num_threads", lambda: threads),
        patch.object(torch, "set_num_threads"),
    ):
        result = texton.ctm(batch, mask)
    assert_array_equal(result, [literal_ctm(image, mask) for image in batch])


def test_worker_threads_leave_torchs_thread_count_alone():
    seen = [torch.get_num_threads()]
    large = np.tile(data.gravel(), (4, 4))
    assert torch.equal(texton.ctm(large), 16 * texton.ctm(data.gravel()))
    thread = threading.Thread(target=lambda: seen.append(torch.get_num_threads()))
    thread.start()
    thread.join()
    assert seen == [torch.get_num_threads()] * 2


@given(images(least=2))
def test_memory_layout_changes_nothing(image):
    frozen = np.broadcast_to(image, image.shape)
    for view in (image.T, image[::-1], image[1:, 1:], image[:, ::2], frozen):
        assert_array_equal(texton.ctm(view), literal_ctm(view))


def test_deep_pixels_with_a_range():
    image = np.arange(256, dtype=np.uint8).repeat(2)[None].repeat(2, 0)
    for deep, value_range in (
        (image.astype(">u2") * 257, (0, 65535)),
        (image.astype(np.int16) * 16 - 1000, (-1000, 3095)),
        (image.astype(np.float32) / 255, (0, 1)),
        (image.astype(np.int64), None),
    ):
        assert_array_equal(texton.ctm(deep, value_range=value_range), literal_ctm(image))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: texton.ctm(EXAMPLE / 255), "value_range"),
        (lambda: texton.ctm(EXAMPLE.astype(np.uint16)), "value_range"),
        (lambda: texton.ctm(EXAMPLE.astype(int) * 20), "outside 0 to 255"),
        (lambda: texton.ctm(EXAMPLE * np.nan, value_range=(0, 1)), "outside"),
        (lambda: texton.ctm(data.coffee()), "quantize_colors"),
        (lambda: texton.ctm(EXAMPLE[0]), "expected planes"),
        (lambda: texton.ctm(EXAMPLE, mask=EXAMPLE[:1]), "does not fit"),
        (lambda: texton.cctm(EXAMPLE, group=3), "divide 256"),
        (lambda: texton.quantize_colors(EXAMPLE[None]), "channel_axis"),
        (lambda: texton.region_ctm(EXAMPLE, EXAMPLE / 2), "integers"),
        (lambda: texton.window_ctm(EXAMPLE, 3), "even"),
        (lambda: texton.window_ctm(np.zeros((4000, 4000), np.uint8), 2), "over the limit"),
    ],
)
def test_ambiguous_input_says_what_to_pass(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


@given(images(least=2, lead=(2,)))
def test_regions_equal_their_masks(batch):
    labels = np.random.default_rng(0).choice([0, 7, 90_000], (5, 5)).repeat(3, 0).repeat(3, 1)
    labels = labels[: batch.shape[1], : batch.shape[2]]
    with patch.object(local, "CHUNK", 40):
        numbers, result = texton.region_ctm(batch, labels, group=4)
    assert numbers.tolist() == sorted(set(labels.ravel()) - {0})
    for index, number in enumerate(numbers.tolist()):
        assert_array_equal(result[:, index], [literal_ctm(x, labels == number, 4) for x in batch])


@given(images(least=6, lead=(2,)), st.sampled_from([2, 4, 6]), st.sampled_from([2, 4, 8]))
def test_windows_equal_their_crops(batch, window, stride):
    mask = mask_for(batch)
    tops, lefts = (range(0, side - window + 1, stride) for side in mask.shape)
    crops = [[np.s_[y : y + window, x : x + window] for x in lefts] for y in tops]
    expected = [[[literal_ctm(x[c], mask[c], 16) for c in row] for row in crops] for x in batch]
    with patch.object(local, "CHUNK", 40):
        assert_array_equal(texton.window_ctm(batch, window, stride, 16, mask), expected)


@given(images(least=1))
def test_texton_images_equal_the_literal_loop(image):
    expected = {name: np.zeros_like(image) for name in ("texton", "tcm", "mth")}
    kept = np.zeros(image.shape, bool)
    for y, x, value, kind in textons(image, step=1):
        cell = np.s_[y : y + 2, x : x + 2]
        if kind <= 5:
            expected["tcm"][cell][image[cell] == value] = value
        if y % 2 == x % 2 == 0:
            expected["texton"][cell][image[cell] == value] = value
            v1, v2, v3, v4 = image[cell].ravel()
            kept[cell] = v1 in (v2, v3, v4) or v2 == v3
    assert_array_equal(texton.texton_image(image), expected["texton"])
    assert_array_equal(texton.tcm_image(image), expected["tcm"])
    assert_array_equal(texton.mth_image(image), image * kept)
    assert_array_equal(texton.mth(image), np.bincount(image[kept], minlength=256))


def test_figures_2_and_4():
    figure_2g = (
        "0 0 0 0 0 0 / " * 2 + "0 0 14 14 15 15 / 0 0 14 0 15 15 / 0 7 0 0 0 0 / 7 7 0 0 0 0"
    )
    figure_4c = (
        "0 0 0 0 9 9 / 0 0 0 0 20 20 / 0 0 14 14 15 15 / "
        "0 0 14 2 15 15 / 0 7 18 18 16 2 / 7 7 2 4 4 16"
    )
    assert_array_equal(texton.tcm_image(EXAMPLE), grid(figure_2g))
    assert_array_equal(texton.mth_image(EXAMPLE), grid(figure_4c))


def test_tcm_equals_scikit_image():
    batch = data.gravel()[:80, :50].reshape(2, 40, 50) // 32
    matrices, features = texton.tcm(batch), texton.tcm_features(batch)
    for image, matrix, row in zip(texton.tcm_image(batch), matrices, features, strict=True):
        expected = graycomatrix(image.numpy(), [1], np.arange(4) * np.pi / 4)
        assert_array_equal(matrix, expected[:, :, 0].transpose(2, 0, 1))
        names = ("ASM", "contrast", "entropy", "homogeneity")
        np.testing.assert_allclose(row.T, [graycoprops(expected, n)[0] for n in names], rtol=1e-4)


def test_masks_of_the_relatives():
    image = data.gravel()[:40, :40] // 32
    mask = np.zeros((40, 40), bool)
    mask[:20] = True
    assert torch.equal(texton.mth(image, mask), texton.mth(image[:20]))
    assert texton.tcm(image, mask).sum((1, 2)).tolist() == [20 * 39, 19 * 39, 19 * 40, 19 * 39]


def test_colour_numbers():
    photo = data.coffee()[:20, :30]
    r, g, b = photo.astype(int).transpose(2, 0, 1)
    assert_array_equal(texton.quantize_colors(photo), r // 32 * 32 + g // 32 * 4 + b // 64)
    planes = photo.transpose(2, 0, 1)
    assert_array_equal(texton.quantize_colors(planes, 64, -3), r // 64 * 16 + g // 64 * 4 + b // 64)


@pytest.mark.parametrize("device", DEVICES)
def test_everything_stays_on_its_device(device):
    x = torch.from_numpy(data.gravel()[:64, :64] // 16)
    for function in (
        texton.texton_types,
        texton.texton_image,
        texton.tcm,
        texton.mth,
        texton.robust_ctm,
        lambda x: texton.window_ctm(x, 16, 8),
        lambda x: texton.region_ctm(x, x // 4)[1],
    ):
        result = function(x.to(device))
        assert result.device.type == device
        np.testing.assert_allclose(result.cpu(), function(x), atol=0.01)
