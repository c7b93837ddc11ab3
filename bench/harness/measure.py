"""Time and peak memory."""

import multiprocessing
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from harness.tables import Bytes, Seconds
from plsim.support.types import Floats

ELSEWHERE = """
import sys, time, statistics, warnings, numpy as np
sys.path.append(sys.argv[2])
import {module}
warnings.simplefilter("ignore")
globals().update(np.load(sys.argv[1]))
times, end = [], time.perf_counter() + 1
while len(times) < 3 or time.perf_counter() < end:
    start = time.perf_counter()
    {call}
    times.append(time.perf_counter() - start)
print(statistics.median(times[1:]))
"""


class Timing(NamedTuple):
    seconds: Seconds
    result: Any


class Footprint(NamedTuple):
    peak: Bytes  # resident, with the interpreter, its libraries and the input
    added: Bytes  # to what was resident once those were loaded
    seconds: Seconds
    result: Any


def timed(
    call: Callable[..., Any],
    *arguments: Any,
    setup: Callable[[], Any] | None = None,
    repeats: int = 3,
    budget: float = 0.1,
    is_warm: bool = False,
) -> Timing:
    """The median of at least `repeats` calls that fill `budget` seconds, after one to warm up.

    `setup` makes a fresh last argument for each call, off the clock. `is_warm` says that the
    caller has done the warming up.
    """

    def once() -> Timing:
        fresh = () if setup is None else (setup(),)
        start = perf_counter()
        result = call(*arguments, *fresh)
        return Timing(Seconds(perf_counter() - start), result)

    if not is_warm:
        once()
    times, deadline = [], perf_counter() + budget
    while len(times) < repeats or perf_counter() < deadline:
        seconds, result = once()
        times.append(seconds)
    return Timing(Seconds(statistics.median(times)), result)


def run_python(*arguments: str) -> str:
    """A new interpreter's output. -P keeps a checkout from shadowing the installed package."""
    command = [sys.executable, "-P", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def timed_in(python: str, module: str, call: str, **arrays: Floats) -> Seconds:
    """The median time of `call`, an expression in a module and the arrays, under this Python."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(file := Path(folder, "arrays.npz"), **arrays)
        script = ELSEWHERE.format(module=module, call=call)
        command = [python, "-P", "-c", script, file, Path(__file__).parents[1]]
        return Seconds(subprocess.check_output(command, text=True))


def footprint(call: Callable[..., Any], arrays: Sequence[Floats]) -> Footprint:
    """Run call(*arrays) once in a fresh process.

    The arrays go through files, since making or unpickling them there would raise the peak.
    """
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, context) as pool:
        files = [Path(folder, f"{k}.npy") for k in range(len(arrays))]
        for file, array in zip(files, arrays, strict=True):
            np.save(file, array)
        return pool.submit(_run_alone, call, files).result()


def _run_alone(call: Callable[..., Any], files: list[Path]) -> Footprint:
    arrays = [np.load(file) for file in files]
    before, start = _peak_bytes(), perf_counter()
    result = call(*arrays)
    seconds, peak = perf_counter() - start, _peak_bytes()
    return Footprint(Bytes(peak), Bytes(peak - before), Seconds(seconds), result)


def _peak_bytes() -> int:
    if sys.platform == "linux":  # where getrusage would include the parent's peak
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
