"""The container of a model: one JSON document and named arrays in an uncompressed zip (``npz``)."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .atomic import replacing

FORMAT, VERSION = "spechist model", 3
DOCUMENT = "model.json"
MAX_MODEL_BYTES = 8 << 30
MAX_DOCUMENT_BYTES = 256 << 20


def write_archive(
    path: str | os.PathLike[str], document: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Write atomically. The bytes depend on the content alone."""
    text = json.dumps({"format": FORMAT, "version": VERSION, **document}, indent=1).encode()
    _check_size(path, len(text), sum(array.nbytes for array in arrays.values()))
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(_entry(DOCUMENT), text)
        for name, array in arrays.items():
            with archive.open(_entry(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
        archive.comment = _seal(archive)


def read_archive(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The document and the arrays, or the reason why the file cannot be trusted."""
    try:
        _check_start(path)
        with zipfile.ZipFile(path) as archive:
            document = _read_document(path, archive)
            if archive.comment != _seal(archive):
                raise InputError(f"{path}: the model was altered or truncated after it was saved")
            names = [name for name in archive.namelist() if name != DOCUMENT]
            return document, {n.removesuffix(".npy"): _read_array(archive, n) for n in names}
    except InputError:
        raise
    except Exception as error:  # zipfile and NumPy's header parser raise a dozen types between them
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"{path}: {error.strerror}") from error
        reason = " ".join(str(error).split())
        raise InputError(f"{path}: the model is truncated or damaged ({reason})") from error


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)  # dated 1980, whenever it is written
    entry.create_system, entry.external_attr = 3, 0o644 << 16  # Unix, wherever it is written
    return entry


def _seal(archive: zipfile.ZipFile) -> bytes:
    """A checksum of the members' checksums: an editor that repacks the zip renews only those."""
    listing = "".join(f"{m.filename} {m.file_size} {m.CRC}\n" for m in archive.infolist())
    return b"%08x" % zlib.crc32(listing.encode())


def _check_start(path: str | os.PathLike[str]) -> None:
    """A zip's index is at its end, so only its start tells a truncated one from another file."""
    if Path(path).exists() and not Path(path).is_file():
        raise InputError(f"{path}: not a spechist model (it is not a file)")
    with Path(path).open("rb") as file:
        start = file.read(2)
    if start != b"PK":
        raise InputError(f"{path}: not a spechist model{'' if start else ' (the file is empty)'}")


def _read_document(path: str | os.PathLike[str], archive: zipfile.ZipFile) -> dict[str, Any]:
    if DOCUMENT not in archive.namelist():
        raise InputError(f"{path}: not a spechist model (it holds no {DOCUMENT})")
    members = archive.infolist()
    unpacked = sum(member.file_size for member in members)
    text = archive.getinfo(DOCUMENT).file_size
    _check_size(path, text, unpacked - text)
    if unpacked > Path(path).stat().st_size or any(member.compress_type for member in members):
        raise InputError(f"{path}: the model was altered or damaged (its members are compressed)")
    document = json.loads(archive.read(DOCUMENT))
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path}: not a spechist model (its {DOCUMENT} is another program's)")
    if document["version"] > VERSION:
        raise InputError(
            f"{path}: the model has format version {document['version']}, newer than the "
            f"{VERSION} that this spechist reads; upgrade spechist"
        )
    return document


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    content = archive.read(name)
    start = 10 + int.from_bytes(content[8:10], "little")
    shape, fortran, dtype = _header(content[:start])
    values = np.frombuffer(content, dtype, offset=start)  # refuses objects, and empty items
    return values.reshape(shape, order="F" if fortran else "C").copy("K")


@lru_cache(256)
def _header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Parsing one takes longer than reading a small array, and a model has hundreds alike."""
    np.lib.format.read_magic(file := io.BytesIO(header))
    return np.lib.format.read_array_header_1_0(file)


def _check_size(path: str | os.PathLike[str], document: int, arrays: int) -> None:
    for what, size, limit in (
        ("names and settings", document, MAX_DOCUMENT_BYTES),
        ("arrays", arrays, MAX_MODEL_BYTES),
    ):
        if size > limit:
            raise InputError(
                f"{path}: the model's {what} take {size:,} bytes, past the limit of {limit:,}"
            )
