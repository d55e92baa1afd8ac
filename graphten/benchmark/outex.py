"""The Outex test suites: ``images/``, and a folder of lists for each problem."""

from pathlib import Path

from graphten.benchmark.task import Task, incomplete, read_lines
from texcore.data import Sample

PROBLEMS = {"tc10": {"inca": "000"}, "tc12": {"tl84": "000", "horizon": "001"}}


def outex(suite: str, root: Path, seed: int) -> Task:
    return Task.from_lists(
        {
            light: (read_outex_list(root, problem, "train"), read_outex_list(root, problem, "test"))
            for light, problem in PROBLEMS[suite].items()
        }
    )


def read_outex_list(root: Path, problem: str, part: str) -> list[Sample]:
    names = {number: name for name, number in _pairs(root / problem / "classes.txt")}
    pairs = _pairs(root / problem / f"{part}.txt")
    if unknown := {number for _, number in pairs} - names.keys():
        raise incomplete(f"classes.txt does not name the class {min(unknown)}")
    return [Sample(root / "images" / file, names[number]) for file, number in pairs]


def _pairs(path: Path) -> list[tuple[str, str]]:
    """The first two words of each line. The first line is the count of the others."""
    lines = read_lines(path)
    pairs = [(words[0], words[1]) for words in map(str.split, lines[1:]) if len(words) > 1]
    if lines[:1] != [str(len(pairs))]:
        raise incomplete(f"{path} has {len(pairs)} entries, which its first line does not announce")
    return pairs
