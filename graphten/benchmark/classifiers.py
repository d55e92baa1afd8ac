"""The texton paper's three classifiers, from scikit-learn at their default settings."""

from typing import Any

import torch
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC, LinearSVC
from torch import Tensor


def classify(name: str, train: Tensor, targets: Tensor, test: Tensor, seed: int) -> Tensor:
    classifiers: dict[str, Any] = {
        "liblinear": LinearSVC(random_state=seed),
        "libsvm": SVC(),
        "naive-bayes": GaussianNB(),
    }
    fitted = classifiers[name].fit(train.numpy(), targets.numpy())
    return torch.from_numpy(fitted.predict(test.numpy()))
