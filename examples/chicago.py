"""Do heat and air pollution raise the daily number of deaths in Chicago?

The data are 14 years from the National Morbidity, Mortality and Air Pollution Study, published as
`chicago` in the R package gamair. Only the same day's exposures are used.
"""

import argparse

import matplotlib.pyplot as plt
import pandas as pd

import plsim


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="a CSV file with death, time, tmpd and the pollutants")
    parser.add_argument("--plot", metavar="FILE", help="save the season and the effects")
    arguments = parser.parse_args()

    data, index = pd.read_csv(arguments.path), "tmpd + o3median + so2median"
    options = {"family": "poisson", "missing": "drop"}
    naive = plsim.fit_formula(f"death ~ pm10median | {index}", data, **options)
    print("Without the season, warmth seems to save lives, and the checks object.\n")
    print(naive.marginal_effects("tmpd"), naive.check(), sep="\n\n")

    fit = plsim.fit_formula(f"death ~ pm10median + s(time) | {index}", data, time="time", **options)
    print("\nWith a curve in time, and serial dependence:\n", fit.infer().summary(), sep="\n")
    effects = fit.marginal_effects(["tmpd", "o3median", "so2median", "pm10median"])
    print("\nDeaths a day, for one more unit\n", effects, sep="")

    if arguments.plot:
        figure, axes = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
        fit.plot.smooth("time", axes[0])
        fit.response_curve("tmpd").plot(axes[1]).set(ylabel="deaths a day, against the median")
        fit.plot.residuals(axes[2])
        figure.savefig(arguments.plot, dpi=80)


if __name__ == "__main__":
    main()
