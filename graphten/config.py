"""Everything that fixes a GraphTEN's shape: the contents of its ``config.json``."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from texcore.checkpoints.config import Config, Preprocessing, Record

MAX_MESSAGE_VALUES = 1 << 25  # for one photo

Count = Annotated[int, Field(ge=1, le=1024)]
Side = Annotated[int, Field(ge=1, le=256)]
Size = Annotated[int, Field(ge=32, le=1024)]


class ImagePreprocessing(Preprocessing):
    """The whole photo is resized to ``size`` × ``size``, then normalised for each channel."""

    size: Size
    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]


class BackboneConfig(Record):
    """The network that turns a photo into stage maps.

    Attributes:
        name: A timm model, or None for a module of the user's.
        stages: How many of its last stages the head reads.
        smaller_views: Further sizes at which it sees each photo.
        revision: The Hub commit that its pretrained weights came from.
        stored: False if the weights are left out of the checkpoint, to be downloaded.
    """

    name: str | None
    stages: int = Field(ge=1, le=4)
    smaller_views: tuple[Size, ...] = Field(default=(), max_length=3)
    revision: str | None = Field(default=None, pattern="^[0-9a-f]{40}$")
    stored: bool = True


class HeadConfig(Record):
    """The parts and sizes of the head; see :mod:`graphten.nn` for each.

    Attributes:
        second_order: Whether to add the blocks that the paper lacks: salient pooling, and the
            two kinds below.
        products: How many main components of the stages' means are multiplied in pairs.
        moments: For each block of second moments, how many of the nodes' channels it takes.
        pooling: ``"standardised"`` pools every stage and normalises each part of the
            descriptor. ``"plain"`` is the paper's Eq. 10: the last stage's mean as it is.
    """

    context_graph: bool = True
    multi_stage_graph: bool = True
    patch_encoding: bool = True
    second_order: bool = True
    width: Count = 128
    neighbours: Count = 8
    cross_neighbours: Count = 4
    dilation: Count = 2
    codewords: Side = 8
    windows: tuple[Count, ...] = Field(default=(1,), min_length=1, max_length=16)
    window_weights: tuple[PositiveFloat, ...] = (1.0,)
    products: Side = 80
    moments: tuple[Side, ...] = Field(default=(32, 64), max_length=4)
    pooling: Literal["standardised", "plain"] = "standardised"

    @model_validator(mode="after")
    def _one_weight_for_each_window(self) -> Self:
        if len(self.windows) != len(self.window_weights):
            raise ValueError("give one weight for each window")
        return self

    @property
    def stages(self) -> int:
        """How many of the backbone's last stages this head reads."""
        if not self.has_nodes:
            return 1
        return 2 if self.pooling == "plain" else 4

    @property
    def has_nodes(self) -> bool:
        graphs = self.context_graph or self.multi_stage_graph
        return graphs or self.patch_encoding or self.second_order


class GraphTENConfig(Config):
    loader = "graphten", "GraphTEN"

    family: Literal["graphten"] = "graphten"
    preprocessing: ImagePreprocessing
    backbone: BackboneConfig
    head: HeadConfig

    @property
    def base_model(self) -> str | None:
        return f"timm/{self.backbone.name}" if self.backbone.revision else None

    @model_validator(mode="after")
    def _graphs_fit_in_memory(self) -> Self:
        nodes = (max([self.preprocessing.size, *self.backbone.smaller_views]) // 14) ** 2
        edges = nodes * min(nodes, max(self.head.neighbours, self.head.cross_neighbours))
        if edges * self.head.width > MAX_MESSAGE_VALUES:
            raise ValueError("the graphs are too large; lower the size, neighbours or width")
        return self
