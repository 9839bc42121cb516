"""Writes a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def draft_of(target: Path) -> Iterator[Path]:
    """A file in a folder of its own, which replaces the target if the block ends well."""
    target = Path(os.path.realpath(target))
    with TemporaryDirectory(dir=target.parent, prefix=".minerule-") as folder:
        draft = Path(folder, "draft")
        yield draft
        if target.is_file():
            shutil.copymode(target, draft)
        draft.replace(target)
