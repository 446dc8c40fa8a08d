"""Folders and CSV lists as users keep them."""

import csv
import io
import os
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from spechist.errors import InputError
from spechist.files.datasets import find_images, held_out_folder, read_examples
from spechist.files.spreadsheets import read_list, write_table


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def found(source):
    return [(one.name, one.label) for one in read_examples(source)]


def test_litter_is_passed_over_in_silence(tmp_path, caplog):
    make(tmp_path, "a/1.png", "b/2.JPG", ".DS_Store", "a/._1.png", "a/Thumbs.db", "README.md")
    make(tmp_path, "__MACOSX/a/1.png", "b/README", "b/.cache/3.png", ".git/4.png", "b/2.JPG~")
    assert found(tmp_path) == [("a/1.png", "a"), ("b/2.JPG", "b")]
    assert not caplog.text


def test_a_class_folder_may_have_any_name(tmp_path):
    names = ["license", "README", ".22 LR", ".NET", "notes.txt", "node.json", "draft~", "~$5"]
    make(tmp_path, *(f"{name}/1.png" for name in names), ".ipynb_checkpoints/1.png")
    assert {one.label for one in read_examples(tmp_path)} == set(names)


def test_nested_folders_in_natural_order_with_labels_as_text(tmp_path):
    make(tmp_path, "007/10.png", "007/2.png", "NA/day 1/é 木.tif", "7/1.png")
    assert found(tmp_path) == [
        ("007/2.png", "007"),
        ("007/10.png", "007"),
        ("7/1.png", "7"),
        ("NA/day 1/é 木.tif", "NA"),
    ]


def test_a_label_is_one_however_its_accent_is_stored(tmp_path):
    make(tmp_path, unicodedata.normalize("NFD", "café/1.png"))
    assert read_examples(tmp_path)[0].label == "caf\xe9"


def test_an_image_of_any_name_is_found_and_other_files_are_named(tmp_path, caplog):
    make(tmp_path, "a/clip.mp4")
    Image.fromarray(np.zeros((4, 4), np.uint8)).save(tmp_path / "a/subject01.happy", "PNG")
    os.mkfifo(tmp_path / "a/pipe")
    assert found(tmp_path) == [("a/subject01.happy", "a")]
    assert "clip.mp4, pipe" in caplog.text


def test_links_are_followed_but_not_round_or_into_another_class(tmp_path):
    make(tmp_path, "data/a/1.png", "data/b/2.png", "store/c/3.png", "store/more/4.png")
    links = {
        "data/c": "../store/c",
        "data/b/more": "../../store/more",
        "data/b/again": "../../store/more",
        "data/a/here": ".",
        "data/a/up": "..",
        "data/a/far": "../..",
        "data/a/other": "../b",
        "data/a/itself": "itself",
        "data/root": ".",
        "store/more/back": "../../data",
    }
    for link, target in links.items():
        (tmp_path / link).symlink_to(target)
    names = [name for name, _ in found(tmp_path / "data")]
    assert names == ["a/1.png", "b/2.png", "b/again/4.png", "c/3.png"]


def test_a_broken_link_is_kept_so_that_reading_names_it(tmp_path):
    (tmp_path / "gone.png").symlink_to("nowhere.png")
    assert find_images(tmp_path) == [str(tmp_path / "gone.png")]


def test_empty_classes_and_loose_images_are_named(tmp_path, caplog):
    make(tmp_path, "a/1.png", "b/2.png", "void/notes.txt", "preview.png")
    assert [label for _, label in found(tmp_path)] == ["a", "b"]
    assert "void" in caplog.text
    assert "preview.png" in caplog.text


def test_a_folder_of_images_is_one_class(tmp_path, monkeypatch):
    make(tmp_path, "good/1.png")
    monkeypatch.chdir(tmp_path / "good")
    assert found(tmp_path / "good") == found(type(tmp_path)()) == [("1.png", "good")]


@pytest.mark.parametrize(
    ("train", "test"), [("train", "test"), ("Training", "val"), ("seg_train", "seg_test")]
)
def test_sides_of_a_split_are_not_classes(tmp_path, train, test):
    make(tmp_path, f"{train}/a/1.png", f"{train}/b/2.png", f"{test}/a/3.png", "masks/a/3.png")
    assert found(tmp_path) == [("a/1.png", "a"), ("b/2.png", "b")]
    assert held_out_folder(tmp_path) == tmp_path / test


def test_an_unlabelled_test_folder_is_no_test_set(tmp_path):
    make(tmp_path, "train/a/1.png", "test/2.png")
    assert found(tmp_path) == [("a/1.png", "a")]
    assert held_out_folder(tmp_path) is None


def test_a_class_may_be_called_train(tmp_path):
    make(tmp_path, "train/1.png", "car/2.png")
    assert found(tmp_path) == [("car/2.png", "car"), ("train/1.png", "train")]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["notes.txt"], "no images"),
        (["1.png", "2.png", "thumbs/1.png"], "no class's folder"),
        (["train/1.png", "test/2.png"], "no folder per class"),
    ],
)
def test_unclear_folders_are_refused(tmp_path, names, cause):
    make(tmp_path, *names)
    with pytest.raises(InputError, match=cause):
        read_examples(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "path,label\na/1.png,007\nb/é.png,NA",
        "\ufeffPath;LABEL\r\na/1.png;007\r\nb/é.png;NA\r\n",
        "My images, 2nd try\n\nlabel\tFile Name\n007\ta\\1.png\n\t\n NA \tb\\é.png\n",
        'sep=;\nid;path;label;\n1;"a/1.png";"007";a note\n;;;\n2;b/é.png;NA;\n',
        "path, label\ra/1.png, 007\rpath, label\rb/é.png, NA\r",
        "a/1.png,007\nb/é.png,NA\n",
        "Labels\na/1.png;007;\nb/é.png;NA;\n",
    ],
)
def test_lists_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "list.CSV").write_bytes(text.encode())
    assert [one[:3] for one in read_examples(tmp_path / "list.CSV")] == [
        (str(tmp_path / "a/1.png"), "a/1.png", "007"),
        (str(tmp_path / "b/é.png"), "b/é.png", "NA"),
    ]


def test_a_list_gives_groups_and_no_absolute_names(tmp_path):
    (tmp_path / "l.csv").write_text("group,path,label\ng,/home/ann/a/1.png,x\n,2.png,y\n")
    first, second = read_examples(tmp_path / "l.csv")
    assert first == ("/home/ann/a/1.png", "a/1.png", "x", "g")
    assert second.group == ""


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no header row"),
        (b"path,group\n1.png,g\n", "no header row"),
        (b"1.png,a,b\n", "no header row"),
        (b"path,label\n", "lists no images"),
        (b"title\npath,label\n1.png,a\n2.png,\n", "line 4: no label for 2.png"),
        (b"path,label\n1.png,red, dark\n", "line 2: 3 cells under 2 columns"),
        (b'path,label\n1.png,"a\n2.png,b\n', "quote"),
        ("path,label\n1.png,café\n".encode("cp1252"), "CSV UTF-8"),
        ("path,label\n1.png,a\n".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_bad_lists_name_the_file_and_the_cause(tmp_path, content, cause):
    (tmp_path / "l.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"l.csv.*{cause}"):
        read_examples(tmp_path / "l.csv")


@given(st.text("=+-@'\",;1.a é", min_size=1).filter(lambda text: text == text.strip()))
def test_written_text_is_no_formula_and_reads_back(tmp_path_factory, label):
    table = io.StringIO()
    write_table(table, ["path", "label"], [["1.png", label]])
    cell = list(csv.reader(io.StringIO(table.getvalue())))[1][1]
    assert cell[0] not in "=+-@" or set(cell[1:]) <= set("1.")
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_text(table.getvalue(), "utf-8")
    assert read_list(path, labelled=True)[0].label == label
