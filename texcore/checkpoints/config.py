"""The part of ``config.json`` that every model family shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, Final, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from texcore.errors import InputError
from texcore.messages import printable
from texcore.photos import Depth
from texcore.scores import Scores

FORMAT_VERSION: Final = 1
MAX_CLASSES = 2000


class Record(BaseModel):
    """Immutable settings, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Preprocessing(Record):
    """How the training photos were read.

    Attributes:
        masked: Whether they had masks.
        photo_side: Their typical side in pixels, which sets the scale of a map.
    """

    depth: Depth = Depth()
    masked: bool = False
    photo_side: int | None = Field(default=None, ge=1, le=1 << 16)


class FitRecord(Record):
    """How the model was fitted. There is no estimate if no group could be held out."""

    method: str
    photos: int
    seed: int
    folds: int
    estimate: Scores | None


class TrainingRecord(Record):
    """Gradient training, and the validation scores of the state that it kept."""

    recipe: str
    epochs: int
    kept_epoch: int
    start: Scores
    kept: Scores
    diverged: bool = False


class Credit(Record):
    """The training data's name, origin, terms and limits, for the model card.

    Attributes:
        license: A short name for the terms, in lower case with hyphens.
    """

    dataset: str
    data: str
    license: str
    terms: str
    limits: str


class Cost(Record):
    """What a named checkpoint takes to fetch and to run."""

    backbone_megabytes: float
    photos_per_second: float
    machine: str


class Config(Record):
    """What every checkpoint says of itself.

    Attributes:
        probe: The fit's cross-validated scores for a linear probe on the same backbone.
        seen: The packed fingerprints of the training photos.
    """

    loader: ClassVar[tuple[str, str]]
    """The package and the class that load this family."""

    format_version: Literal[1] = FORMAT_VERSION
    family: str
    classes: tuple[str, ...] = Field(min_length=1, max_length=MAX_CLASSES)
    preprocessing: Preprocessing = Preprocessing()
    fit: FitRecord | None = None
    probe: Scores | None = None
    training: TrainingRecord | None = None
    credit: Credit | None = None
    cost: Cost | None = None
    seen: str = Field(default="", pattern="^([A-Za-z0-9+/]{8})*$", repr=False)

    @property
    def base_model(self) -> str | None:
        """The Hub repo of the pretrained backbone."""
        return None

    @field_validator("classes")
    @classmethod
    def _distinct(cls, classes: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(classes)) < len(classes):
            raise ValueError("a name appears twice")
        return classes


@contextmanager
def validating(what: str, error_type: type[InputError] = InputError) -> Iterator[None]:
    """Report a record's first fault in one line."""
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        parts = what, ".".join(map(str, fault["loc"])), fault["msg"]
        raise error_type(printable(": ".join(filter(None, parts)))) from None
