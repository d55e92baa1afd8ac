"""The public data sets that we make checkpoints from: who made them, and on what terms."""

from functools import partial
from typing import Any

from graphten.benchmark.task import Task
from graphten.model import GraphTEN
from graphten.training.closed_form import fit
from texcore.checkpoints.config import Credit

_research = partial(
    Credit,
    license="research-only",
    terms="Research use only, as for its training data; the code's MIT licence does not apply.",
)
CREDITS = {
    "fmd": _research(
        dataset="Flickr Material Database",
        data="The Flickr Material Database, by Sharan, Rosenholtz and Adelson. Its photos are by "
        "Flickr users, under Creative Commons licences.",
        limits="The score is a development score: this data set shaped the defaults. Its photos "
        "are close-ups, and such a model does far worse on others, such as waste or patches of "
        "rooms. For your own photos, fit your own model.",
    ),
    "dtd": _research(
        dataset="Describable Textures Dataset",
        data="The Describable Textures Dataset, by Cimpoi, Maji, Kokkinos, Mohamed and Vedaldi.",
        limits="Its classes describe patterns, not materials, and several often suit one photo. "
        "The score is not from the official splits.",
    ),
    "minc2500": _research(
        dataset="MINC-2500",
        data="MINC-2500, by Bell, Upchurch, Snavely and Bala.",
        limits="It learnt from patches of scenes, mostly indoors, and names what is at the centre. "
        "The score is not from the official splits.",
    ),
    "kth-tips2b": _research(
        dataset="KTH-TIPS2-b",
        data="KTH-TIPS2-b, by Mallikarjuna, Targhi, Fritz, Hayman, Caputo and Eklundh.",
        limits="It knows four samples of each material, photographed in a laboratory.",
    ),
    "outex-tc10": _research(
        dataset="Outex TC10",
        data="The training list of Outex TC10, by Ojala et al., University of Oulu.",
        limits="It knows 24 particular samples, at one distance.",
    ),
}


def fit_public(name: str, task: Task, **settings: Any) -> GraphTEN:
    """Fit on all photos of the protocol ``name``, with the keywords of :func:`fit`."""
    model = fit(task.dataset(), **settings)
    model.configure(credit=CREDITS[name])
    return model
