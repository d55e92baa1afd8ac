import pytest
import torch
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from texcore.scores import score, score_probabilities


def test_scores_equal_scikit_learn():
    generator = torch.Generator().manual_seed(0)
    targets = torch.tensor([0] * 50 + [2] * 7 + [3] * 20)
    predicted = torch.where(torch.rand(77, generator=generator) < 0.7, targets, 0)
    scores = score(predicted, targets, torch.arange(77), "abcd")
    assert scores.accuracy == pytest.approx(accuracy_score(targets, predicted))
    assert scores.balanced_accuracy == pytest.approx(balanced_accuracy_score(targets, predicted))
    assert {name: c.photos for name, c in scores.per_class.items()} == {"a": 50, "c": 7, "d": 20}


def test_a_perfect_score_on_few_photos_has_wilsons_interval():
    targets = torch.tensor([0, 0, 1, 1])
    expected = binomtest(4, 4).proportion_ci(method="wilson")
    assert score(targets, targets, torch.arange(4), "ab").interval == pytest.approx(expected)


def test_copies_in_a_group_do_not_narrow_the_interval():
    targets = torch.arange(40) % 2
    predicted = torch.where(torch.arange(40) < 30, targets, 1 - targets)
    once = score(predicted, targets, torch.arange(40), "ab")
    copied = score(predicted.repeat(9), targets.repeat(9), torch.arange(40).repeat(9), "ab")
    assert copied.interval == pytest.approx(once.interval)


def test_the_interval_covers_the_truth_with_unbalanced_classes():
    generator = torch.Generator().manual_seed(0)
    targets = torch.tensor([0] * 150 + [1] * 15)
    recall = torch.tensor([0.95, 0.6])
    covered = 0
    for _ in range(60):
        right = torch.rand(165, generator=generator) < recall[targets]
        predicted = torch.where(right, targets, 1 - targets)
        low, high = score(predicted, targets, torch.arange(165), "ab").interval
        covered += low <= 0.775 <= high
    assert covered >= 54


def test_the_calibration_error_by_hand():
    """Four answers at 95%, three of them right; two at 65%, one right."""
    stated = torch.tensor([0.95] * 4 + [0.65] * 2)
    probabilities, targets = torch.stack([stated, 1 - stated], 1), torch.tensor([0, 0, 0, 1, 0, 1])
    scores = score_probabilities(probabilities, targets, torch.arange(6), "ab")
    assert scores.calibration_error == pytest.approx((4 * 0.2 + 2 * 0.15) / 6)
