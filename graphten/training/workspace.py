"""The files that let an interrupted run carry on."""

import hashlib
import json
import shutil
from pathlib import Path

from texcore import distributed
from texcore.errors import InputError
from texcore.messages import is_main_process
from texcore.outputs import check_output, new_file

UNFINISHED = "unfinished"


class Workspace:
    """``out/unfinished``, which belongs to one run at a time."""

    def __init__(self, out: Path, overwrite: bool) -> None:
        self.folder = out / UNFINISHED
        self.start = self.folder / "start"
        self.checkpoint = self.folder / "last.ckpt"
        self.resumes = False
        self._mark = self.folder / "run.txt"
        self._digest = ""
        self._overwrite = overwrite
        check_output(out, overwrite or self._mark.exists(), folder=True)

    def identify(self, settings: object) -> None:
        """Find out whether the folder is that of the run with these settings."""
        self._digest = hashlib.sha256(json.dumps(settings, default=str).encode()).hexdigest()
        taken = self._mark.exists()
        self.resumes = taken and self._mark.read_text() == self._digest
        if taken and not self.resumes and not self._overwrite:
            raise InputError(
                f"{self.folder} holds an unfinished run with other photos or settings; repeat "
                "that command to resume it, or pass --overwrite (overwrite=True)"
            )
        distributed.gather(None)  # every process has looked before one writes

    def claim(self) -> None:
        """Make the folder this run's, with nothing of another's in it."""
        if is_main_process() and not self.resumes:
            self.clear()
            with new_file(self._mark, overwrite=True) as staged:
                staged.write_text(self._digest)
        distributed.gather(None)

    def clear(self) -> None:
        if is_main_process() and self._mark.exists():
            shutil.rmtree(self.folder)
