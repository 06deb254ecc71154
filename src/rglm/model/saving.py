"""The file of a saved model: a zip archive of one JSON document, with its arrays beside it as raw doubles."""

from __future__ import annotations

import json
import math
import os
import tempfile
import zipfile
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED

import numpy as np

from rglm.arrays import Array
from rglm.errors import DataError, LimitError, cannot_write

FORMAT, VERSION = "rglm model", 1
_DOCUMENT = "model.json"
_MOST_BYTES = {"json": 2**26, "f64": 2**30}  # unpacked; 5,000 columns that are all aliased or diverging need less
_DOUBLES = np.dtype("<f8")


class NewerFormatError(DataError):
    pass


def write_record(record: dict[str, Any], path: Path) -> None:
    """The file appears whole or not at all, and the same model always gives the same bytes."""
    arrays: dict[str, Array] = {}
    document = json.dumps(_encoded({"format": FORMAT, "version": VERSION, **record}, arrays), allow_nan=False, indent=1)
    members = {_DOCUMENT: document.encode(), **{name: a.astype(_DOUBLES).tobytes() for name, a in arrays.items()}}
    path = path.expanduser().resolve()
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".rglm-") as folder:
            with (draft := Path(folder, "model")).open("wb") as file:
                with zipfile.ZipFile(file, "w") as archive:
                    for name, content in members.items():
                        # Doubles are slow to deflate, and shrink only if many are zero.
                        shrinks = name not in arrays or np.count_nonzero(arrays[name]) < 0.75 * arrays[name].size
                        archive.writestr(zipfile.ZipInfo(name), content, ZIP_DEFLATED if shrinks else ZIP_STORED)
                file.flush()
                os.fsync(file.fileno())
            if path.is_file():
                draft.chmod(path.stat().st_mode)
            draft.replace(path)
    except OSError as error:
        raise cannot_write(path, error) from error


def read_record(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path.expanduser()) as archive:
        for ending, most in _MOST_BYTES.items():
            if sum(member.file_size for member in archive.infolist() if member.filename.endswith(ending)) > most:
                raise LimitError(f"'{path}' unpacks to more than the limit of {most:,} bytes, so it is no saved model.")
        document = json.loads(archive.read(_DOCUMENT))
        if document["format"] != FORMAT:
            raise ValueError("it is of another format")
        if document["version"] > VERSION:
            raise NewerFormatError(
                f"'{path}' has version {document['version']} of the format, and this rglm reads up to version "
                f"{VERSION}. Upgrade to a newer rglm."
            )
        return dict(_decoded(document, archive, set()))


def _encoded(value: Any, arrays: dict[str, Array]) -> Any:
    """JSON has no arrays of doubles, infinities or NaN, so each becomes an object with one key that begins with $."""
    if isinstance(value, np.ndarray):
        arrays[name := f"arrays/{len(arrays)}.f64"] = value
        return {"$array": [name, list(value.shape)]}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$number": str(value)}
    if isinstance(value, dict):  # the user's own names may begin with $ too
        return {"$" * key.startswith("$") + key: _encoded(item, arrays) for key, item in value.items()}
    return [_encoded(item, arrays) for item in value] if isinstance(value, list | tuple) else value


def _decoded(value: Any, archive: zipfile.ZipFile, read: set[str]) -> Any:
    if isinstance(value, list):
        return [_decoded(item, archive, read) for item in value]
    if not isinstance(value, dict):
        return value
    if "$number" in value:
        return float(value["$number"])
    if "$array" in value:
        name, shape = value["$array"]
        if name in read or not name.endswith("f64"):
            raise ValueError(f"'{name}' is not an array of its own")
        read.add(name)
        return np.frombuffer(archive.read(name), _DOUBLES).reshape(shape).astype(float)
    return {key.removeprefix("$"): _decoded(item, archive, read) for key, item in value.items()}
