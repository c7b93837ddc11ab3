"""Files that are written whole or not at all."""

import errno
import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path


def is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device()


def write_whole(contents: Mapping[Path, bytes]) -> None:
    """Write each file beside its target, and rename them only once all are complete."""
    with ExitStack() as cleanup:
        drafts = {}
        for path, content in contents.items():
            if is_stream(path):
                path.write_bytes(content)
                continue
            target = path.resolve()
            if not target.parent.is_dir():
                raise FileNotFoundError(errno.ENOENT, "no such folder", str(path.parent))
            folder = tempfile.TemporaryDirectory(prefix=".plsim-", dir=target.parent)
            drafts[target] = draft = Path(cleanup.enter_context(folder), target.name)
            draft.write_bytes(content)
            with draft.open("r+b") as written:  # so that a crash cannot leave an empty file
                os.fsync(written.fileno())
            if target.is_file():
                shutil.copymode(target, draft)
        for target, draft in drafts.items():
            draft.replace(target)
