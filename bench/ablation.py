"""Switch off each constant that was set by simulation, on a design that needs it.

python bench/ablation.py [--samples 500] [--seed 0]
"""

import argparse
import importlib.util
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

#: The constant, a value that switches it off, the design, and the figure that suffers.
ABLATIONS = [
    ("ALL_FREE", 0, "weak_confounders_small", "coverage_beta"),
    ("INDEX_FREE", 0, "mixture_wide", "coverage_alpha"),
    ("MOST_TURNED", 1000, "idle_step", "familywise_error"),
    ("CONFOUNDERS_FREE", 0, "confounded_index", "simultaneous_band"),
    ("CONFOUNDERS_FREE", 0, "confounded_exposure", "coverage_alpha"),
    ("BENT_BY_CHANCE", 0, "bent_column", "coverage_beta"),
    ("CROWDED_COST", 1e-9, "wide_confounders", "coverage_beta"),
    ("RELIABLE_DF", 1e-9, "rare_alleles", "familywise_error"),
    ("VAGUE", 1e9, "mixture_lognormal", "coverage_alpha"),
    ("MOST_WIDENING", 1, "costs", "familywise_error"),
    ("SLOPE_T_SQUARED", 0, "skewed_step", "coverage_alpha"),
    ("SPIKE_RATIO", 1e9, "long_tail", "coverage_alpha"),
    ("SLOPE_EXCESS", 1e9, "mixture_lognormal", "coverage_alpha"),
    ("SEARCH_FACTOR", 1, "flat_narrow", "unidentified"),
    ("LINK_CLIP", 1e9, "faint_square", "unidentified"),
    ("THIN_WINDOW", 1e9, "outliers", "coverage_alpha"),
    ("WIGGLE_GAIN", 0, "dense_step", "simultaneous_band"),
    ("LINK_DF_PRICE", 0, "mixture_lognormal", "coverage_alpha"),
]


def design(name: str) -> Any:
    import numpy as np

    from plsim.simulation import SCENARIOS, Design, random_scenario
    from plsim.simulation.catalogue import look_up
    from plsim.simulation.designs import LINKS
    from plsim.simulation.field import confounded

    return {
        "weak_confounders_small": confounded(200, 60, 60, 0.2, 0.1),
        "skewed_step": replace(SCENARIOS["mixture_lognormal"], link=lambda u: np.tanh(2 * u)),
        "long_tail": random_scenario(3031, families=True)[0],
        "outliers": random_scenario(5191)[0],
        "dense_step": replace(
            SCENARIOS["dense_square"], n=1000, alpha=np.ones(50), link=LINKS["step"], rho=0
        ),
        "idle_step": Design(800, 100, 10, "step", sigma=2.5),
        "flat_narrow": Design(200, 3, 20, "flat", alpha=(1,)),
        "mixture_wide": replace(SCENARIOS["mixture_small"], beta=np.zeros(300)),
    }.get(name) or look_up(name)


def measure(changes: dict[str, float], name: str, figure: str, samples: int, seed: int) -> str:
    """In a fresh process, since the core reads its constants when plsim is imported."""
    package = importlib.util.find_spec("plsim")
    path = Path(package.origin).with_name("constants.py")
    spec = importlib.util.spec_from_file_location("plsim.constants", path)
    constants = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(constants)
    vars(constants).update(changes)

    from coverage_study import Quiet, cell

    from plsim.simulation import Figure, study

    if figure == "simultaneous_band":
        from levels import judge_bands

        drawn = map(design(name), range(seed, seed + samples))
        records = [judge_bands(sample, Quiet().infer(sample).fit) for sample in drawn]
        held = sum(record["covers: link, simultaneous"] for record in records) / samples
        return cell(Figure(held, (held * (1 - held) / samples) ** 0.5))
    return cell(study(design(name), samples, method=Quiet(), seed=seed, n_jobs=1)[figure])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("| constant | design | figure | with it | without |\n|---|---|---|---|---|")
    fresh = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(mp_context=fresh, max_tasks_per_child=1) as pool:
        for constant, off, name, figure in ABLATIONS:
            runs = [
                pool.submit(measure, changes, name, figure, arguments.samples, arguments.seed)
                for changes in ({}, {constant: off})
            ]
            cells = " | ".join(run.result() for run in runs)
            print(f"| `{constant}` | `{name}` | {figure.replace('_', ' ')} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
