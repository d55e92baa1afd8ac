"""Put GraphTEN's layers in another network. Usage: python examples/own_network.py"""

import torch
from torch import Tensor, nn

from graphten.nn import ContextAwareGraph, PatchEncoding, knn_edges, to_map, to_nodes


class TextureNet(nn.Module):
    def __init__(self, classes: int, width: int = 32, codewords: int = 8) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, width, 8, stride=8), nn.GELU())
        self.graph = ContextAwareGraph(width)
        self.encoding = PatchEncoding(width, codewords)
        self.classifier = nn.Linear(codewords * width, classes)

    def forward(self, photos: Tensor) -> Tensor:
        maps = self.stem(photos)
        nodes = to_nodes(maps)
        messages = self.graph(nodes.flatten(0, 1), knn_edges(nodes, k=8))
        maps = maps + to_map(messages, *maps.shape[2:])
        return self.classifier(self.encoding(maps).flatten(1))


logits = TextureNet(classes=5)(torch.rand(2, 3, 96, 128))
logits.sum().backward()
print(tuple(logits.shape))
