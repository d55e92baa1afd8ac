"""Write each photo's descriptor to a file."""

import csv
from argparse import ArgumentParser, Namespace
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from graphten.cli import options
from graphten.cli.output import cell
from texcore.errors import InputError, PhotoError
from texcore.messages import is_main_process, tell, track, warn
from texcore.outputs import check_output, new_file

if TYPE_CHECKING:
    from numpy.typing import NDArray

Rows: TypeAlias = Iterator[tuple[str, "NDArray[Any] | None"]]


def add_arguments(parser: ArgumentParser) -> None:
    options.add_photos(parser)
    options.add_output(
        parser,
        "FILE",
        ".npz (arrays 'paths' and 'features'), .csv, or .npy (NaN for an unreadable photo)",
    )
    options.add_model(parser)
    options.add_runtime(parser)


def run(args: Namespace) -> int:
    out = Path(args.out)
    write = {".npz": _write_npz, ".npy": _write_npy, ".csv": _write_csv}.get(out.suffix.lower())
    if write is None:
        raise InputError(f"cannot tell the format of {out}; end its name in .npz, .npy or .csv")
    check_output(out, args.overwrite, folder=False)

    from texcore.inference import Runner

    model = options.load_model(args)
    runner = Runner(model, **options.run_options(args))
    photos = list(model.inputs(args.photos, args.masks))
    failed = []

    def rows() -> Rows:
        results = runner.run(photos, runner.descriptors)
        for row in track(results, "Reading photos", len(photos), show=True):
            if isinstance(row, PhotoError):
                warn(f"Cannot use {row}")
                failed.append(row)
            yield row.path or "", None if isinstance(row, PhotoError) else row.values[0].numpy()
        if len(failed) == len(photos):
            raise InputError("none of the photos can be read, so nothing was written")

    if is_main_process():
        with new_file(out, args.overwrite) as staged:
            write(staged, rows(), (len(photos), model.head.num_features))
    else:
        deque(rows(), maxlen=0)  # do this process's share
    tell(f"Wrote {len(photos) - len(failed)} descriptors to {out}")
    return int(bool(failed))


def _write_npz(path: Path, rows: Rows, shape: tuple[int, int]) -> None:
    import numpy as np

    features = np.empty(shape, np.float32)
    paths: list[str] = []
    for name, values in rows:
        if values is not None:
            features[len(paths)] = values
            paths.append(name)
    with path.open("wb") as file:
        np.savez(file, paths=np.array(paths), features=features[: len(paths)])


def _write_npy(path: Path, rows: Rows, shape: tuple[int, int]) -> None:
    import numpy as np

    features = np.empty(shape, np.float32)
    for index, (_, values) in enumerate(rows):
        features[index] = np.nan if values is None else values
    with path.open("wb") as file:
        np.save(file, features)


def _write_csv(path: Path, rows: Rows, shape: tuple[int, int]) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file)
        writer.writerow(["path", *(f"f{i}" for i in range(shape[1]))])
        writer.writerows([cell(name), *values] for name, values in rows if values is not None)
