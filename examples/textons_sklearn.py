"""Score the paper's CTM with Liblinear. Usage: python examples/textons_sklearn.py PHOTOS"""

import sys
from pathlib import Path

from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from texton.sklearn import TextonFeatures

paths = sorted(Path(sys.argv[1]).glob("*/*"))
labels = [path.parent.name for path in paths]
pipeline = make_pipeline(TextonFeatures("ctm"), LinearSVC())
print(f"accuracy {cross_val_score(pipeline, paths, labels, cv=4).mean():.0%}")
