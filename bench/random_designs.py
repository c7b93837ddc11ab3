"""Coverage over random scenarios. Prints its distribution, and the scenarios that fall short.

python bench/random_designs.py [--designs 200] [--samples 100] [--seed 0] [--jobs -1]
    [--families] [--structures]
"""

import numpy as np
from coverage_study import Quiet
from harness.arguments import study_parser

from plsim.simulation import Figure, random_scenario, study
from plsim.support.parallel import map_batches

GROUPS = ("coverage_alpha", "coverage_beta", "coverage_zeros")
FLOOR = 0.92
SHARES = (0, 0.05, 0.25, 0.5, 0.75, 0.95)


def measure(job: tuple[int, dict], seed: int) -> dict[str, Figure]:
    samples, kinds = job
    return study(
        random_scenario(seed, **kinds)[0], samples, method=Quiet(), seed=1000 * seed, n_jobs=1
    )


def is_hopeless(choices: dict) -> bool:
    """More columns than rows, and more terms than a selection can hold."""
    n, terms = choices["n"], choices["alpha_terms"] + choices["beta_terms"]
    return choices["p"] + choices["q"] + choices["levels"] > n and terms > n / np.log(n)


def falls_short(figures: dict[str, Figure], errors: float) -> bool:
    return any(figures[name].value + errors * figures[name].error < FLOOR for name in GROUPS)


def describe(seed: int, choices: dict, figures: dict[str, Figure]) -> str:
    names = [*GROUPS, "familywise_error", "unidentified", "called_dense"]
    cells = " | ".join(f"{figures[name].value:.3f}" for name in names)
    recipe = ", ".join(f"{name}={value}" for name, value in choices.items() if value)
    return f"| {seed} | {cells} | {recipe} |"


def main() -> None:
    parser = study_parser(__doc__, samples=100)
    parser.add_argument("--designs", type=int, default=200)
    parser.add_argument("--families", action="store_true", help="binary, count and positive y")
    parser.add_argument("--structures", action="store_true", help="series, panels, surveys, curves")
    arguments = parser.parse_args()
    kinds = {"families": arguments.families, "structures": arguments.structures}
    seeds = range(arguments.seed, arguments.seed + arguments.designs)
    results = dict(
        zip(
            seeds,
            map_batches(measure, (arguments.samples, kinds), seeds, arguments.jobs),
            strict=True,
        )
    )
    choices = {seed: random_scenario(seed, **kinds)[1] for seed in seeds}
    hopeless = [seed for seed in seeds if is_hopeless(choices[seed])]
    fair = [seed for seed in seeds if seed not in hopeless]

    print(
        f"| quantile over {len(fair)} scenarios | " + " | ".join(f"{s:.0%}" for s in SHARES) + " |"
    )
    print("|---" * (len(SHARES) + 1) + "|")
    for name in (*GROUPS, "familywise_error"):
        values = np.nanquantile([results[seed][name].value for seed in fair], SHARES)
        print(f"| {name} | " + " | ".join(f"{value:.3f}" for value in values) + " |")
    print()
    for errors in (0, 1, 2):
        count = sum(falls_short(results[seed], errors) for seed in fair)
        print(f"{count} are below {FLOOR} in some group, by more than {errors} standard errors.")
    for title, chosen in [
        ("Below it by a standard error", [seed for seed in fair if falls_short(results[seed], 1)]),
        ("Dense, with more columns than rows", hopeless),
    ]:
        print(f"\n{title}:\n")
        print("| seed | alpha | beta | zeros | any false | unidentified | called dense | recipe |")
        print("|---" * 8 + "|")
        print("\n".join(describe(seed, choices[seed], results[seed]) for seed in chosen))


if __name__ == "__main__":
    main()
