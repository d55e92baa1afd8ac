"""The same jobs as other libraries' own recipes do them."""

import ast
import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from torch import Tensor

from graphten.names import DEFAULT_BACKBONE

ONE_PHOTO_SCRIPT = f"""
import sys, timm, torch
from PIL import Image
model = timm.create_model("{DEFAULT_BACKBONE}", pretrained=True, num_classes=10).eval()
transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
with torch.inference_mode():
    print(model(transform(Image.open(sys.argv[1]).convert("RGB"))[None]).argmax())
"""

Recipe = Callable[[Sequence[Path]], Tensor]


def timm_recipe(head: Callable[[Any], Tensor] = torch.as_tensor, **options: Any) -> Recipe:
    """fp32, the model's own transform and batches of 32."""
    model = timm.create_model(DEFAULT_BACKBONE, pretrained=True, **options).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))

    @torch.inference_mode()
    def outputs(paths: Sequence[Path]) -> Tensor:
        found = []
        for start in range(0, len(paths), 32):
            batch = [transform(Image.open(p).convert("RGB")) for p in paths[start : start + 32]]
            found.append(head(model(torch.stack(batch))))
        return torch.cat(found)

    return outputs


def probe_fit(paths: Sequence[Path]) -> None:
    features = timm_recipe(num_classes=0)(paths)
    LogisticRegression(max_iter=1000).fit(features, [path.parent.name for path in paths])


def radam_fit(checkout: Path) -> Callable[[Sequence[Path]], None]:
    """RADAM as its authors' example sets it up, from a checkout of theirs. It needs einops."""
    example = ast.parse((checkout / "standalone_RADAM_example.py").read_text(encoding="utf-8"))
    kinds = ast.Import, ast.ImportFrom, ast.ClassDef, ast.FunctionDef
    example.body = [node for node in example.body if isinstance(node, kinds)]
    names: dict[str, Any] = {}
    exec(compile(example, "RADAM", "exec"), names)
    with contextlib.chdir(checkout):
        head = names["RADAM"]("cpu", 96 + 192 + 384 + 768)
    recipe = timm_recipe(head, features_only=True, output_stride=8)

    def fit(paths: Sequence[Path]) -> None:
        LinearSVC().fit(recipe(paths).flatten(1), [path.parent.name for path in paths])

    return fit
