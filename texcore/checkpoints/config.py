"""The part of ``config.json`` that every model family shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from texcore.errors import InputError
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
    """The training data's origin, terms and limits, for the model card."""

    data: str
    terms: str
    limits: str


class Config(Record):
    """What every checkpoint says of itself.

    Attributes:
        probe: The fit's cross-validated scores for a linear probe on the same backbone.
        seen: The packed fingerprints of the training photos.
    """

    format_version: Literal[1] = FORMAT_VERSION
    family: str
    classes: tuple[str, ...] = Field(min_length=1, max_length=MAX_CLASSES)
    preprocessing: Preprocessing = Preprocessing()
    fit: FitRecord | None = None
    probe: Scores | None = None
    training: TrainingRecord | None = None
    credit: Credit | None = None
    seen: str = Field(default="", pattern="^([A-Za-z0-9+/]{8})*$", repr=False)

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
        raise error_type(f"{what}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None
