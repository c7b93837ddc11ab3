"""Messages, and the files that a command writes."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from plsim.report.layout import printable
from plsim.support.files import is_stream, write_whole

STANDARD_STREAM = Path("-")


def tell(kind: str, message: str) -> None:
    """Print one line to standard error."""
    print(f"plsim: {kind}: {printable(message)}", file=sys.stderr)


def check_targets(sources: Mapping[str, Path], targets: Mapping[str, Path | None]) -> None:
    """Refuse, before any work, what could not be written or would destroy another file."""
    claimed = {k: Path("/dev/stdin") if v == STANDARD_STREAM else v for k, v in sources.items()}
    for option, path in targets.items():
        if path is None or path == STANDARD_STREAM or is_stream(path):
            continue
        for owner, other in claimed.items():
            if _same_file(path, other):
                raise ValueError(f"{option} {path} would overwrite {owner}; choose another name")
        folder = path.resolve().parent
        if path.is_dir():
            raise ValueError(f"{option} {path} is a folder; name a file")
        if not folder.is_dir():
            raise ValueError(f"{option} {path}: the folder {folder} does not exist")
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise ValueError(f"{option} {path} cannot be written: permission denied")
        claimed[option] = path


def write_all(contents: Mapping[Path, bytes]) -> None:
    write_whole({path: content for path, content in contents.items() if path != STANDARD_STREAM})
    if STANDARD_STREAM in contents:
        sys.stdout.buffer.write(contents[STANDARD_STREAM])


def _same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()
