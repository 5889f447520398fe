"""Model files: serializing, parsing, and safe reading and writing. The core handles the nodes."""

import errno
import json
import os
import secrets
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import _core
from ._schema import Schema
from ._schema.schema_json import check_tree, read_schema, write_schema

type CvRows = Sequence[tuple[float, int, float]]
type FilePath = str | os.PathLike[str]

MAX_FILE_BYTES = 2**30
# The suffixes of the other exports, and the method that gives each.
_EXPORT_METHODS = {
    **dict.fromkeys((".svg", ".png", ".pdf", ".html", ".htm"), "save_plot(path)"),
    **dict.fromkeys(
        (".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".eps"),
        "save_plot(path) with a .png, .svg or .pdf path",
    ),
    **dict.fromkeys((".dot", ".gv"), "to_dot()"),
    ".onnx": "to_onnx()",
    ".sql": "to_sql(table)",
}
_CV_KEY = "cross_validation"


def serialize_model(core: _core.Tree, schema: Schema, cv_rows: CvRows) -> bytes:
    return core.to_json(_write_schema_text(schema, cv_rows))


def serialize_pickle_state(core: _core.Tree, schema: Schema, cv_rows: CvRows) -> bytes:
    """As `serialize_model`, with the nodes in a binary encoding, which is several times faster."""
    return core.to_binary(_write_schema_text(schema, cv_rows))


def parse_model(content: bytes) -> tuple[_core.Tree, Schema, CvRows]:
    core, schema_text = _core.Tree.from_json(content)
    schema, cv_rows = _read_schema_text(schema_text)
    check_tree(schema, core)
    return core, schema, cv_rows


def parse_pickle_state(content: bytes) -> tuple[_core.Tree, Schema, CvRows]:
    """The state in a pickle of format 1 is a model file."""
    if not content.startswith(_core.BINARY_PREFIX):
        return parse_model(content)
    core, schema_text = _core.Tree.from_binary(content)
    return core, *_read_schema_text(schema_text)


def _write_schema_text(schema: Schema, cv_rows: CvRows) -> str:
    document = {**write_schema(schema), _CV_KEY: [list(row) for row in cv_rows]}
    return json.dumps(document, separators=(",", ":"), allow_nan=False)


def _read_schema_text(schema_text: str) -> tuple[Schema, CvRows]:
    try:
        document = json.loads(schema_text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"The model file is corrupt: its schema is not JSON ({error}).") from None
    cv_rows = document.pop(_CV_KEY, []) if isinstance(document, dict) else []
    if not (isinstance(cv_rows, list) and all(map(_is_cv_row, cv_rows))):
        raise ValueError(f"The model file is corrupt: {_CV_KEY} must list [alpha, leaves, loss].")
    return read_schema(document), tuple(map(tuple, cv_rows))


def _is_cv_row(row: Any) -> bool:
    return isinstance(row, list) and list(map(type, row)) == [float, int, float]


def get_suffix(path: FilePath) -> str:
    return Path(path).suffix.lower()


def write_model_file(path: FilePath, content: bytes) -> None:
    if method := _EXPORT_METHODS.get(suffix := get_suffix(path)):
        raise ValueError(
            f"path is {os.fspath(path)!r}, but save writes a JSON model file. "
            f"Use a .json path, or for {suffix} content, call {method}."
        )
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"The model would take {_format_size(len(content))}. Prune the tree.")
    write_atomically(path, content)


def read_model_file(path: FilePath) -> tuple[_core.Tree, Schema, CvRows]:
    source = Path(path)
    size = _stat_regular_file(source).st_size
    if size > MAX_FILE_BYTES:
        raise ValueError(f"Can't load {source}: it has {_format_size(size)}.")
    try:
        return parse_model(source.read_bytes())
    except ValueError as error:
        raise ValueError(f"Can't load {source}: {error}") from None


def write_atomically(path: FilePath, content: bytes) -> None:
    """Writes a temporary file and renames it, so that a failure leaves any old file intact."""
    target = Path(path).resolve()  # Replace a symbolic link's target, not the link.
    old_status = _stat_regular_file(target) if target.exists() else None
    temporary_path = target.with_name(f".hunt_rs-{secrets.token_hex(8)}.tmp")
    try:
        if old_status:
            _check_writable(target, old_status)
        with open(temporary_path, "xb", opener=_open_private if old_status else None) as file:
            if old_status:
                _copy_permissions(target, old_status, temporary_path)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        temporary_path.unlink(missing_ok=True)


def _open_private(path: str, flags: int) -> int:
    """No other user can open the file before it has the old file's permissions."""
    return os.open(path, flags, 0o600)


def _check_writable(path: Path, status: os.stat_result) -> None:
    """A rename needs only the directory's permission, so the file's own is checked here."""
    os.close(os.open(path, os.O_WRONLY))
    if not status.st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH):  # Root can open it.
        raise PermissionError(errno.EACCES, "The file is read-only")


def _copy_permissions(source: Path, status: os.stat_result, destination: Path) -> None:
    """Copies the owner, group, mode and access control list."""
    new_status = destination.stat()
    if (new_status.st_uid, new_status.st_gid) != (status.st_uid, status.st_gid):
        try:
            os.chown(destination, status.st_uid, status.st_gid)
        except PermissionError:
            reason = "Replacing the file would change its owner or group. Use another path"
            raise PermissionError(errno.EPERM, reason) from None
    shutil.copystat(source, destination)  # Writing the content then updates the copied times.


def _stat_regular_file(path: Path) -> os.stat_result:
    """A pipe or device has no size before it is read, and must never be replaced."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"{path} is not a regular file. Give the path of a file.")
    return status


def _format_size(size: int) -> str:
    return f"{size:,} bytes, and the limit for a model file is {MAX_FILE_BYTES:,}"
