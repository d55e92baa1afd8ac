import unicodedata

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from texcore.data import assign_folds, read_dataset
from texcore.data.splits import even_sample, fold_masks
from texcore.errors import DataError


def tree(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).mkdir() if name.endswith("/") else (root / name).write_bytes(b"x")
    return root


def listed(dataset, root):
    return [(s.path.relative_to(root).as_posix(), s.label, s.split) for s in dataset]


def test_class_folders_without_their_strays(tmp_path):
    felt = unicodedata.normalize("NFD", "feutre épais")
    tree(
        tmp_path,
        *(f"{felt}/a.JPG", f"{felt}/day 2/b.png", "wood/c.Tiff", "wood/Thumbs.db", "wood/c.CR2"),
        *("wood/._c.jpg", "wood/.DS_Store", "wood/.ipynb_checkpoints/c.jpg", "wood/notes.txt"),
        *("__MACOSX/wood/._c.jpg", ".ipynb_checkpoints/x.png", "README.md"),
    )
    (tmp_path / "wood" / "loop").symlink_to(tmp_path)
    assert listed(read_dataset(tmp_path), tmp_path) == [
        (f"{felt}/a.JPG", "feutre épais", "train"),
        (f"{felt}/day 2/b.png", "feutre épais", "train"),
        ("wood/c.Tiff", "wood", "train"),
    ]


@pytest.mark.parametrize("layout", ["{split}/{label}/x.jpg", "{label}/{split}/x.jpg"])
@pytest.mark.parametrize(
    ("splits", "fitted", "scored"),
    [
        (["train", "val", "test"], {"train", "val"}, "test"),
        (["Train", "Validation"], {"train"}, "val"),
        (["train", "valid"], {"train"}, "val"),
        (["train"], {"train"}, "all"),
    ],
)
def test_the_scored_split_is_never_fitted(tmp_path, layout, splits, fitted, scored):
    tree(tmp_path, *(layout.format(split=s, label=c) for s in splits for c in "ab"))
    dataset = read_dataset(tmp_path)
    assert dataset.classes == ["a", "b"]
    assert {sample.split for sample in dataset.partition()[2]} == fitted
    assert (dataset.partition()[0], len(dataset.partition()[1])) == (scored, 2 * (scored != "all"))


@pytest.mark.parametrize(
    "layout", ["{kind}/{label}/x", "{label}/{kind}s/x", "train/{kind}/{label}/x"]
)
def test_masks_are_not_classes(tmp_path, layout):
    def name(kind, label):
        return layout.format(kind=kind, label=label) + (".png" if kind == "mask" else ".jpg")

    tree(tmp_path, *(name(kind, label) for kind in ("image", "mask") for label in "ab"))
    assert [(s.path, s.label, s.mask) for s in read_dataset(tmp_path, masks=True)] == [
        (tmp_path / name("image", label), label, tmp_path / name("mask", label)) for label in "ab"
    ]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["a/x.jpg", "b/"], "no photos in 'b'"),
        (["a/x.jpg", "b/x.jpg", "test/a/x.jpg"], "mixes split folders"),
        (["x.jpg"], "no labelled photos"),
        (["train/x.jpg", "test/x.jpg"], "no labelled photos"),
    ],
)
def test_bad_layouts(tmp_path, names, cause):
    with pytest.raises(DataError, match=cause):
        read_dataset(tree(tmp_path, *names))


@pytest.mark.parametrize(
    "text",
    [
        'path,label\nin/a.jpg,béton\n"in/b,1.jpg",NA\n',
        "\ufeffPath ; LABEL\r\nin\\a.jpg; béton \r\n;\r\n\r\nin\\b,1.jpg;NA\r\n",
        'My photos, 2026\n\nnote,label,path,\n,béton,in/a.jpg,\nx,NA,"in/b,1.jpg"',
        "sep=\t\npath\tlabel\nin/a.jpg\tbéton\nin/a.jpg\tbéton\npath\tlabel\nin/b,1.jpg\tNA\n",
    ],
)
def test_csv_as_spreadsheets_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert listed(read_dataset(tmp_path / "a.csv"), tmp_path) == [
        ("in/a.jpg", "béton", "train"),
        ("in/b,1.jpg", "NA", "train"),
    ]


def test_csv_optional_columns(tmp_path):
    (tmp_path / "a.csv").write_text(
        "path,label,group,split,mask\n"
        f"{tmp_path}/a.jpg,x,g,Train,m.png\nb.jpg,x,g,valid,\nc.jpg,y,,TEST,\nd.jpg,y,,test,\n"
    )
    dataset = read_dataset(tmp_path / "a.csv")
    assert dataset.paths == [tmp_path / f"{name}.jpg" for name in "abcd"]
    assert [s.split for s in dataset] == ["train", "val", "test", "test"]
    assert [s.mask for s in dataset] == [tmp_path / "m.png", None, None, None]
    assert dataset.groups().tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"file,class\na,b", "no header row"),
        (b"path,label,Label\na,b,c", "two 'label' columns"),
        (b"path,label\na,", "line 2: the label is empty"),
        (b"path,label\na,b,c", "line 2: more cells"),
        (b"path,label\na,b\na,c", "line 3: 'a' is listed twice"),
        (b"path,label\na,wood\nb,Wood", "also spelt"),
        (b"path,label,split\na,b,holdout", "write train, val or test"),
        (b'path,label\na,"b\nc,d\ne,f\n', "quot"),
        ("path,label\na,béton".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_ambiguous_csv_names_the_cause(tmp_path, content, cause):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(DataError, match=cause):
        read_dataset(tmp_path / "a.csv")


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 12)), min_size=1), st.integers(2, 10))
def test_folds_keep_groups_whole_and_leave_every_class_to_train_on(photos, count):
    targets, groups = torch.tensor(photos).T
    folds = assign_folds(targets, groups, count, seed=0)
    assert all(len(folds[groups == group].unique()) == 1 for group in groups)
    assert all(torch.equal(targets[~held].unique(), targets.unique()) for held in fold_masks(folds))


def test_folds_are_stratified_and_seeded():
    targets, groups = torch.tensor([0] * 50 + [1] * 10), torch.arange(60)
    folds = assign_folds(targets, groups, 5, seed=0)
    assert [targets[held].bincount().tolist() for held in fold_masks(folds)] == [[10, 2]] * 5
    assert torch.equal(folds, assign_folds(targets, groups, 5, seed=0))
    assert not torch.equal(folds, assign_folds(targets, groups, 5, seed=1))


def test_an_even_sample_keeps_small_classes():
    targets = torch.tensor([0] * 100 + [1] * 3)
    assert targets[even_sample(targets, torch.arange(103), 10, 0)].bincount().tolist() == [7, 3]
