"""The model file, on a small tree with every kind of field, and outputs that lose nothing."""

import io
import json
import os
import signal
import subprocess
import sys
import zipfile
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest

from spechist import InputError, filters
from spechist.base.prediction import checked_labels
from spechist.base.records import write_model
from spechist.files import archive
from spechist.files.atomic import check_output, replacing
from spechist.filters import Filter
from spechist.images import Domain
from spechist.models import registry as models
from spechist.models.registry import read_model


@dataclass(frozen=True)
class Toy:
    TAG = "toy"
    KEYS: ClassVar = {"parts": "pieces"}

    classes: np.ndarray
    parts: tuple[Filter | Domain | None, ...]
    settings: tuple[str, int, float, bool]

    def __post_init__(self):
        if self.classes.ndim != 1:
            raise InputError("classes is a list")


TOY = Toy(
    np.array(["007", "NA", "木"]),
    (filters.intensity(), None, Domain(3, 0.1, (4, 5), ("unit", "16-bit"))),
    ("=1+1", np.int64(3), float("inf"), True),
)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setitem(models.KINDS, "toy", ("models.registry.Toy", ""))
    monkeypatch.setattr(models, "Toy", Toy, raising=False)
    write_model(TOY, tmp_path / "toy.npz")
    return tmp_path / "toy.npz"


def same(model):
    own = model.classes.tolist(), model.parts, model.settings
    return own == (TOY.classes.tolist(), TOY.parts, TOY.settings)


def refusal(path):
    with pytest.raises(InputError) as caught:
        read_model(path)
    message = str(caught.value)
    assert message.startswith(f"{path}: ") and "\n" not in message
    return message


def repack(path, changes, *, sealed, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()} | changes
    with zipfile.ZipFile(path, "w", compression) as new:
        for name, data in members.items():
            new.writestr(name, data)
        new.comment = archive._seal(new) if sealed else b""


def npy(array):
    np.save(data := io.BytesIO(), array)
    return data.getvalue()


def document(path):
    with np.load(path, allow_pickle=False) as plain:
        return json.loads(plain["model.json"])


def test_a_model_comes_back_whole_and_saves_to_the_same_bytes(path, monkeypatch):
    model = read_model(path)
    assert same(model) and model.classes.flags.writeable
    monkeypatch.setattr("time.time", lambda: 2e9)
    write_model(model, again := path.with_name("no suffix"))
    assert again.read_bytes() == path.read_bytes()
    assert document(path)["version"] == archive.VERSION


@pytest.mark.parametrize("labels", [[7, 10], ["007", "7"], [1.0, 2.0], [False, True]])
@pytest.mark.parametrize("dtype", [None, object])
def test_labels_keep_their_type(path, labels, dtype):
    write_model(replace(TOY, classes=checked_labels(np.array(labels, dtype), 2)), path)
    assert repr(read_model(path).classes.tolist()) == repr(labels)


def test_a_model_of_another_kind_is_refused_where_one_kind_is_needed(path):
    assert same(read_model(path, "toy"))
    with pytest.raises(InputError, match="is toy, not classifier or published"):
        read_model(path, "classifier", "published")


def test_every_truncation_is_refused(path):
    for size in range(path.stat().st_size - 1, 1, -7):
        os.truncate(path, size)
        assert "truncated" in refusal(path)


def test_no_changed_byte_changes_the_model(path):
    whole, refused = path.read_bytes(), 0
    for place, byte in enumerate(whole):
        with path.open("r+b") as file:
            file.write(whole[:place] + bytes([byte ^ 1 << place % 8]))
        try:
            assert same(read_model(path))  # dates and the like mean nothing
        except InputError:
            refused += 1
    assert refused > 0.8 * len(whole)


def test_a_repacked_model_is_refused(path):
    repack(path, {"model.classes.npy": npy(TOY.classes[::-1])}, sealed=False)
    assert "altered" in refusal(path)


def test_a_newer_model_says_so_whatever_else_has_changed(path):
    repack(path, {"model.json": json.dumps(document(path) | {"version": 99})}, sealed=False)
    assert "version 99, newer" in refusal(path)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.touch(), "empty"),
        (lambda path: path.mkdir(), "not a file"),
        (os.mkfifo, "not a file"),
        (lambda path: path.write_bytes(b"\x80\x04N."), "not a spechist model"),
        (lambda path: np.savez(path, weights=np.ones(3)), "not a spechist model"),
    ],
)
def test_foreign_files_are_refused(tmp_path, make, reason):
    make(tmp_path / "other.npz")
    assert reason in refusal(tmp_path / "other.npz")


def test_oversized_files_are_refused_unread(path, monkeypatch):
    repack(path, {"big.npy": bytes(1 << 22)}, sealed=True, compression=zipfile.ZIP_DEFLATED)
    assert "compressed" in refusal(path)
    monkeypatch.setattr(archive, "MAX_MODEL_BYTES", 16)
    assert "past the limit" in refusal(path)
    with pytest.raises(InputError, match="past the limit"):
        write_model(TOY, path)


@pytest.mark.parametrize(
    ("member", "reason"),
    [
        (npy(np.array([{}])), "OBJECT"),
        (npy(np.eye(2)), "classes is a list"),
        (npy(np.ones(3)).replace(b"(3,), }" + b" " * 14, b"(300000000000000,), }"), "damaged"),
    ],
    ids=["pickle", "shape", "header"],
)
def test_arrays_are_checked_under_a_valid_seal(path, member, reason):
    repack(path, {"model.classes.npy": member}, sealed=True)
    assert reason in refusal(path)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('"toy"', '"Path"', "no kind of model called 'Path'"),
        ('"filter"', '"Path"', "model.pieces.0 cannot be"),
        ('"bands": 3', '"bands": "3"', "model.pieces.2.bands cannot be"),
        ('"bands": 3', '"bands": 0', "impossible"),
        ('"bands"', '"planes"', "missing or unknown fields"),
        ('"16-bit"', '"17-bit"', "scales.1 cannot be"),
        ("[4, 5]", "[4, 5, 6]", "shape cannot be"),
        ('"model.classes"', '"model.other"', "model.other"),
    ],
)
def test_fields_are_checked_under_a_valid_seal(path, old, new, reason):
    repack(path, {"model.json": json.dumps(document(path)).replace(old, new)}, sealed=True)
    assert reason in refusal(path)


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old.txt").write_text("old")
    return tmp_path / "old.txt"


def test_an_interrupted_write_leaves_the_old_file_and_no_litter(old):
    with pytest.raises(KeyboardInterrupt), replacing(old) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert old.read_text() == "old" and list(old.parent.iterdir()) == [old]


@pytest.mark.parametrize(
    ("handler", "status"), [("SIG_IGN", 1), ("SIG_DFL", -signal.SIGXFSZ)], ids=["full", "killed"]
)
def test_a_full_disk_or_a_kill_while_saving_leaves_the_old_file(old, handler, status):
    script = f"""
import resource, signal, sys, numpy
from spechist.files.archive import write_archive
signal.signal(signal.SIGXFSZ, signal.{handler})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
write_archive(sys.argv[1], dict(), dict(a=numpy.ones(9999)))
"""
    run = subprocess.run([sys.executable, "-c", script, old], capture_output=True, text=True)
    assert run.returncode == status and old.read_text() == "old"
    assert (f"InputError: {old}: cannot be written" in run.stderr) == (status == 1)


def test_links_and_permissions_survive(old):
    old.chmod(0o600)
    (link := old.with_name("link.csv")).symlink_to(old)
    with replacing(link) as draft:
        assert draft.suffix == ".csv"
        draft.write_text("new")
    assert link.is_symlink() and old.read_text() == "new" and old.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("alias", [os.symlink, os.link])
def test_an_input_is_no_output_under_any_name(old, alias):
    alias(old, other := old.with_name("other.txt"))
    with pytest.raises(InputError, match="would replace the input"):
        check_output(other, [old.with_name("missing.png"), old])


def test_unwritable_outputs_are_found_without_touching_anything(old):
    os.mkfifo(pipe := old.with_name("pipe"))
    for output in old.parent, old.parent / "missing" / "a", old / "a", pipe:
        with pytest.raises(InputError, match="cannot be written"):
            check_output(output)
    check_output(old)
    check_output(old.with_name("new.txt"), [old])
    assert sorted(old.parent.iterdir()) == [old, pipe] and old.read_text() == "old"
