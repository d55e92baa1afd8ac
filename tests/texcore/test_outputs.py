import shutil
from pathlib import Path

import pytest

from texcore.errors import InputError
from texcore.outputs import committed, new_file, new_folder

NAMES = ("a", "b", "c")


def save(folder, text, overwrite=True):
    with new_folder(folder, overwrite) as staged:
        for name in NAMES:
            (staged / name).write_text(text)


def read(folder):
    return {committed(folder, name).read_text() for name in NAMES}


def test_nothing_is_overwritten_unasked_and_other_files_survive(tmp_path):
    save(tmp_path / "new" / "m", "old", overwrite=False)
    folder = tmp_path / "new" / "m"
    (folder / "notes").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        save(folder, "new", overwrite=False)
    assert read(folder) == {"old"}
    save(folder, "new")
    assert read(folder) == {"new"}
    assert sorted(p.name for p in folder.iterdir()) == [*NAMES, "notes"]


@pytest.mark.parametrize("step", range(7))
def test_a_save_cut_at_any_step_leaves_the_old_one_whole(tmp_path, monkeypatch, step):
    folder, killed = tmp_path / "m", tmp_path / "killed"
    save(folder, "old")
    calls, rename = iter(range(99)), Path.rename

    def interrupted(self, target):
        if next(calls) == step:
            shutil.copytree(folder, killed)  # what a kill, which runs no clean-up, would leave
            raise KeyboardInterrupt
        return rename(self, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        save(folder, "new")
    assert {p.name: p.read_text() for p in folder.iterdir()} == dict.fromkeys(NAMES, "old")
    assert read(killed) == {"old"}
    save(killed, "newer")
    assert read(killed) == {"newer"}


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    def write():
        with new_file(tmp_path / "a", overwrite=False) as staged:
            staged.write_text("ours")
            (tmp_path / "a").write_text("theirs")

    with pytest.raises(InputError, match="already exists"):
        write()
    assert [p.read_text() for p in tmp_path.iterdir()] == ["theirs"]
