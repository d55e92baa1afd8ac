"""The model card, written from the config."""

import re

from texcore.checkpoints.config import Config
from texcore.messages import printable

HEADER = """\
---
library_name: graphten
pipeline_tag: image-classification
---

# {name}

Recognises {count} materials or textures in photos.

```python
from {package} import {name}

model = {name}.from_pretrained("path/to/this/folder")
print(model.predict("photo.jpg")[0].label)
```
"""


def model_card(config: Config, model_type: type) -> str:
    package = model_type.__module__.partition(".")[0]
    parts = [HEADER.format(name=model_type.__name__, package=package, count=len(config.classes))]
    if (fit := config.fit) and fit.estimate:
        parts.append(f"## Score\n\n{fit.folds}-fold cross-validation: {fit.estimate}.\n")
    if training := config.training:
        parts.append(
            f"## Training\n\nEpoch {training.kept_epoch} of {training.epochs} was kept. On the "
            f"validation photos that chose it: {training.kept}.\n"
        )
    if credit := config.credit:
        parts.append(f"## Data\n\n{credit.data}\n\n{credit.terms}\n")
        parts.append(f"## Limits\n\n{credit.limits}\n")
    parts.append("## Classes\n\n" + "".join(f"- {_code(name)}\n" for name in config.classes))
    return "\n".join(parts)


def _code(text: str) -> str:
    """A Markdown code span, inside which no markup or link takes effect."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {printable(text)} {fence}"
