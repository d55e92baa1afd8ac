import re
import shlex
import shutil

import pytest

from graphten.cli import _parser, main
from scripts import write_api
from tests.helpers import ROOT, tile, write_photos

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Too slow here, or in need of a login or a data set. Their own tests run them.
ONLY_PARSED = re.compile(r"benchmark|export|push|--finetune|--recipe|torchrun|srun")


def snippets(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)], ids=lambda p: p.name)
def test_every_snippet_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_photos(tmp_path / "photos", range(3), ["brick", "gravel"])
    shutil.copytree(write_photos(tmp_path / "new-photos", [9], ["brick"]), "more-photos")
    tile("gravel", 0, side=256).save("photo.jpg")
    for language, code in snippets(page):
        shutil.rmtree("my-model", ignore_errors=True)
        if language == "python":
            exec(code, {})
            continue
        for line in code.splitlines():
            if "graphten" in (words := shlex.split(line, comments=True)):
                arguments = words[words.index("graphten") + 1 :]
                _parser().parse_args(arguments)
                assert ONLY_PARSED.search(line) or main(arguments) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_reference_is_current():
    assert write_api.PAGE.read_text() == write_api.page(), "run python scripts/write_api.py"
