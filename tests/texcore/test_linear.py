import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.utils.class_weight import compute_sample_weight

from texcore.data.splits import assign_folds, fold_masks
from texcore.linear import Block, cross_validate, fit_classifier, ridge, search
from texcore.linear.calibration import Calibration, calibrate
from texcore.linear.classifier import LinearClassifier, Solution


def blobs(counts, features, gap, seed=0):
    centres = torch.randn(len(counts), features, generator=torch.Generator().manual_seed(99))
    y = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    noise = torch.randn(len(y), features, generator=torch.Generator().manual_seed(seed))
    return gap * centres[y] + noise + 3, y


@pytest.mark.parametrize("features", [5, 200], ids=["primal", "dual"])
def test_ridge_equals_scikit_learn(features, monkeypatch):
    monkeypatch.setattr(ridge, "CHUNK", 16)
    x, y = blobs([30, 10, 5], features, 1)
    weight, bias = ridge.solve(x, torch.arange(45), y, 3, torch.full((features,), 0.25))
    weights = compute_sample_weight("balanced", y.numpy())
    reference = Ridge(alpha=4).fit(x.double().numpy(), np.eye(3)[y], weights)
    np.testing.assert_allclose(weight, reference.coef_, atol=1e-4)
    np.testing.assert_allclose(bias, reference.intercept_, atol=1e-3)


def test_held_out_scores_equal_refitting():
    x, y = blobs([12, 6, 6], 10, 1)
    x = x.double()
    folds = [torch.arange(start, 24, 3) for start in range(3)]
    weights = compute_sample_weight("balanced", y.numpy())
    expected = []
    for fold in folds:
        rest = np.setdiff1d(np.arange(24), fold)
        expected.append(Ridge(2).fit(x[rest], np.eye(3)[y[rest]], weights[rest]).predict(x[fold]))
    scores = ridge.HeldOut(x @ x.T / 2, y, 3, folds).scores
    np.testing.assert_allclose(scores, np.concatenate(expected), atol=1e-5)


def test_the_kernels_gradient_equals_a_finite_difference():
    x, y = blobs([12, 6, 6], 10, 1)
    first, second = (part.double() @ part.double().T for part in x.split(5, 1))
    folds = [torch.arange(start, 24, 4) for start in range(3)]
    toward = torch.randn(18, 3, generator=torch.Generator().manual_seed(1)).double()
    near, far = (ridge.HeldOut(first + w * second, y, 3, folds) for w in (0.5, 0.5 + 1e-6))
    slope = ((far.scores - near.scores) * toward).sum() / 1e-6
    found = (near.kernel_gradient(toward) * second).sum()
    assert float(found) == pytest.approx(float(slope), rel=1e-3)


def test_calibration_recovers_a_known_temperature():
    generator = torch.Generator().manual_seed(0)
    scores = torch.randn(5000, 4, generator=generator) / 5
    targets = torch.multinomial((9 * scores).softmax(1), 1, generator=generator)[:, 0]
    assert calibrate(scores, targets)[0] == pytest.approx(9, rel=0.05)


def test_calibration_recovers_a_known_bend_and_the_layer_applies_it():
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(5000, 20, generator=generator) ** 3 / 10
    logits = 12 * torch.asinh(8 * (x - x.mean(1, keepdim=True))) / 8
    found = Calibration.of(x, torch.multinomial(logits.softmax(1), 1, generator=generator)[:, 0])
    assert found == (pytest.approx(12, rel=0.05), 8)
    layer = LinearClassifier(20, 20)
    layer.set(Solution(torch.eye(20), torch.ones(20), Calibration(12, 8)))
    torch.testing.assert_close(layer(x), logits, atol=1e-4, rtol=0)


def test_four_right_answers_do_not_make_a_model_certain():
    targets = torch.tensor([0, 0, 1, 1])
    scale, _ = calibrate(torch.eye(2)[targets], targets)
    assert torch.tensor(scale).sigmoid() == pytest.approx(5 / 6, abs=0.01)


@pytest.mark.parametrize("search_photos", [1500, 100])
def test_probabilities_are_calibrated_on_new_data(search_photos, monkeypatch):
    monkeypatch.setattr(search, "PHOTOS", search_photos)
    x, y = blobs([200] * 4, 60, 0.25)
    solution = fit_classifier(x, y, torch.arange(800), [Block(60, 1)], 0)
    new_x, new_y = blobs([2000] * 4, 60, 0.25, seed=1)
    confidence, predicted = solution.logits(new_x).softmax(1).max(1)
    accuracy = (predicted == new_y).float().mean()
    assert 0.6 < accuracy < 0.9
    assert abs(confidence.mean() - accuracy) < 0.05


def test_a_rare_class_is_not_drowned():
    x, y = blobs([300, 12], 4, 1.2)
    solution = fit_classifier(x, y, torch.arange(312), [Block(4, 1)], 0)
    new_x, new_y = blobs([500, 500], 4, 1.2, seed=1)
    right = (solution.logits(new_x).argmax(1) == new_y).float()
    assert min(right[:500].mean(), right[500:].mean()) > 0.6  # unweighted, the rare one gets 0


def test_a_block_of_noise_is_weighted_down():
    signal, y = blobs([400] * 4, 10, 0.6)
    noise = torch.randn(1600, 300, generator=torch.Generator().manual_seed(5))
    train = torch.arange(1600) % 10 == 0

    def accuracy(x, blocks):
        solution = fit_classifier(x[train], y[train], torch.arange(160), blocks, 0)
        return (solution.logits(x).argmax(1) == y)[~train].float().mean()

    both = torch.cat([signal, noise], 1)
    weighted = accuracy(both, [Block(10, 1), Block(300, 30)])
    assert weighted > accuracy(both, [Block(310, 31)]) + 0.05
    assert weighted > accuracy(signal, [Block(10, 1)]) - 0.03


def test_held_out_labels_cannot_change_their_predictions():
    x, y = blobs([20] * 3, 40, 0.2)
    groups, blocks = torch.arange(60), [Block(20, 1), Block(20, 1)]
    held = assign_folds(y, groups, 3, 0) == 0
    before = cross_validate(x, y, groups, blocks, [held], 0)[1]
    for shift in (1, 2):
        changed = torch.where(held, (y + shift) % 3, y)
        assert torch.equal(cross_validate(x, changed, groups, blocks, [held], 0)[1], before)


def test_noise_scores_at_chance():
    x, y = blobs([100] * 2, 500, 0)
    groups = torch.arange(200)
    masks = fold_masks(assign_folds(y, groups, 5, 0))
    predicted = cross_validate(x, y, groups, [Block(250, 1)] * 2, masks, 0)[1].argmax(1)
    assert 0.38 < (predicted == y).float().mean() < 0.62
