"""Keeps Lark's parsers on disk, since building one takes ten times as long as loading it."""

import os
import sys
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import lark

FOLDER = Path(__file__).parent / "__pycache__" / "lark"


def cached(name: str, grammar: str, build: Callable[[], lark.Lark]) -> lark.Lark:
    """Where the folder cannot be used, each process builds the parser for itself."""
    if not _is_private():
        return build()
    version = zlib.crc32(f"{grammar}{lark.__version__}{sys.version}".encode())
    path = FOLDER / f"{name}-{version:08x}.pickle"
    with suppress(Exception), path.open("rb") as file:  # a damaged pickle can raise anything
        return lark.Lark.load(file)
    parser, draft = build(), path.with_suffix(f".{threading.get_native_id()}")
    with suppress(OSError):
        with draft.open("wb") as file:
            parser.save(file)
        draft.replace(path)  # so that no other process reads half a file
    return parser


def _is_private() -> bool:
    """Loading a pickle runs code, so no other user may be able to write one."""
    try:
        FOLDER.parent.mkdir(exist_ok=True)
        FOLDER.mkdir(mode=0o700, exist_ok=True)
        status = FOLDER.lstat()
    except OSError:
        return False
    return sys.platform != "win32" and status.st_uid == os.geteuid() and not status.st_mode & 0o077
