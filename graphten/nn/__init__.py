"""The layers of GraphTEN, each usable in any network."""

import warnings

with warnings.catch_warnings():  # torch-geometric calls it on import; users can do nothing about it
    warnings.filterwarnings("ignore", message="`torch.jit.script` is deprecated")
    from graphten.nn.context import dilated_context
    from graphten.nn.correlation import PrimitiveCorrelation
    from graphten.nn.edges import knn_edges, to_map, to_nodes
    from graphten.nn.encoding import PatchEncoding
    from graphten.nn.fusion import Fusion
    from graphten.nn.graphs import ContextAwareGraph, MultiStageGraph
    from graphten.nn.moments import moment_pooling
    from graphten.nn.salience import salient_pooling

__all__ = [
    "ContextAwareGraph",
    "Fusion",
    "MultiStageGraph",
    "PatchEncoding",
    "PrimitiveCorrelation",
    "dilated_context",
    "knn_edges",
    "moment_pooling",
    "salient_pooling",
    "to_map",
    "to_nodes",
]
