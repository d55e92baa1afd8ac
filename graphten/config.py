"""Everything that fixes a GraphTEN's shape: the contents of its ``config.json``."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from texcore.checkpoints.config import Config, Preprocessing, Record

Count = Annotated[int, Field(ge=1, le=1024)]


class ImagePreprocessing(Preprocessing):
    """The whole photo is resized to ``size`` × ``size``, then normalised for each channel."""

    size: int = Field(ge=32, le=1024)
    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]


class BackboneConfig(Record):
    """The network that turns a photo into stage maps.

    Attributes:
        name: A timm model, or None for a module of the user's.
        stages: How many of its last stages the head reads.
        revision: The Hub commit that its pretrained weights came from.
        stored: False if the weights are left out of the checkpoint, to be downloaded.
    """

    name: str | None
    stages: Literal[1, 2]
    revision: str | None = Field(default=None, pattern="^[0-9a-f]{40}$")
    stored: bool = True


class HeadConfig(Record):
    """The parts and sizes of the head; see :mod:`graphten.nn` for each.

    Attributes:
        pooling: ``"standardised"`` pools every stage and normalises each part of the
            descriptor. ``"plain"`` is the paper's Eq. 10: the last stage's mean as it is.
    """

    context_graph: bool = True
    multi_stage_graph: bool = True
    patch_encoding: bool = True
    width: Count = 128
    neighbours: Count = 8
    cross_neighbours: Count = 4
    dilation: Count = 2
    codewords: Annotated[int, Field(ge=1, le=256)] = 16
    windows: tuple[Count, ...] = Field(default=(1,), min_length=1, max_length=16)
    window_weights: tuple[PositiveFloat, ...] = (1.0,)
    pooling: Literal["standardised", "plain"] = "standardised"

    @property
    def has_nodes(self) -> bool:
        return self.context_graph or self.multi_stage_graph or self.patch_encoding


class GraphTENConfig(Config):
    family: Literal["graphten"] = "graphten"
    preprocessing: ImagePreprocessing
    backbone: BackboneConfig
    head: HeadConfig
