"""Refuse a job that is too large, before anything is allocated."""

import math
import os
import re
import sys
from pathlib import Path
lazy import resource

from plsim._core.bindings import is_worth_sparing, screen_bytes
from plsim.support.messages import compose, keyword

#: BLAS and the core count rows and columns in 32 bits; their product has no such limit.
MAX_EXTENT = 2**31 - 1
#: Below this many bytes, asking the system would take longer than the fit.
SMALL_BYTES = 2**26
#: The score twice, or the result beside the screen's copies of it.
INFERENCE_COPIES = 2.5
#: Compact columns need about this many rows, and as many columns, as doubles.
COMPACT_SCRATCH = 200
#: The most entries in them. A pass over so many takes about half a minute.
MAX_COMPACT = 2 * 10**10


def check_size(rows: int, columns: int, levels: int = 0, stored: int = 0) -> None:
    """A fit holds one copy of the data, and needs another as scratch.

    `levels` counts the dummies of the largest factor among the columns, and `stored` the columns
    that stay compact.
    """
    if max(rows, columns) > MAX_EXTENT:
        raise ValueError(
            f"the data have {rows:,} rows and {columns:,} columns; each must be below 2^31"
        )
    scratch = COMPACT_SCRATCH * (1 / rows + 1 / columns) if stored else 0
    copies = 2 * (1 - stored / columns) + scratch
    check_memory("fitting", rows, columns, copies, factor_advice(columns, levels))
    if rows * stored > MAX_COMPACT:
        raise ValueError(
            f"X has {rows:,} rows and {stored:,} columns; their product must be at most "
            f"{MAX_COMPACT:,}, since each pass smooths every entry, zeros too"
        )


def check_inference(rows: int, columns: int, terms: int) -> None:
    """A large score is never formed, unless a good share of its columns is asked for or fitted."""
    if is_worth_sparing(rows, columns) and columns > rows and 12 * terms < columns:
        return check_memory("inference on", rows, terms, INFERENCE_COPIES)
    screen = screen_bytes(rows, columns) / (8 * rows * columns)
    return check_memory("inference on", rows, columns, max(INFERENCE_COPIES, screen + 1.5))


def factor_advice(columns: int, levels: int) -> str:
    if 4 * levels < columns:
        return ""
    return compose(f"one factor has {levels:,} of the columns, so pass it as ", keyword("absorb"))


def check_memory(job: str, rows: int, columns: int, copies: float, advice: str = "") -> None:
    copy = 8 * rows * columns
    if copies * copy > SMALL_BYTES and copies * copy > (available := available_memory()):
        advice = advice or compose(
            "use fewer rows or columns. Intervals for every term take up to "
            f"{INFERENCE_COPIES * copy / 1e9:,.2f} GB beyond the fit, and less with ",
            keyword("terms"),
        )
        need = (
            f"{job} {rows:,} rows and {columns:,} columns needs {copies * copy / 1e9:,.2f} GB of "
            f"memory, and {available / 1e9:,.2f} GB is available; "
        )
        raise ValueError(compose(need, advice))


def available_memory() -> float:
    """Bytes: the least of what the machine, the container and the process's limit leave."""
    if sys.platform == "win32":
        return math.inf
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    room = [1024 * _number("/proc/meminfo", "MemAvailable:", machine / 1024)]
    container = _number("/sys/fs/cgroup/memory.max", "", math.inf)
    room.append(container - _number("/sys/fs/cgroup/memory.stat", "anon", 0))
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit != resource.RLIM_INFINITY:
        room.append(limit - 1024 * _number("/proc/self/status", "VmSize:", 0))
    return max(min(room), 0)


def _number(path: str, key: str, default: float) -> float:
    """The number after `key` in one of Linux's status files."""
    try:
        found = re.search(rf"^{key}\s*(\d+)", Path(path).read_text(), re.MULTILINE)
    except OSError:
        return default
    return int(found[1]) if found else default
