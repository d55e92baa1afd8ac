from types import SimpleNamespace

import pytest

from graphten.cli import main


@pytest.fixture
def cli(capsys):
    def run(*args):
        status = main(list(map(str, args)))
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
