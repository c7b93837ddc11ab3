"""Do ten exposures, taken together, go with high triglycerides?

The data are 800 people from NHANES 2003-2004, published as `nhanes` in the R package EPLSIM (Wang
et al., 2020). The outcome is 150 mg/dL or more. This extract has no survey weights, and exposures
travel in blood lipids, so read the result as an association in these rows.
"""

import argparse

import matplotlib.pyplot as plt
import pandas as pd

import plsim


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="a CSV file with triglyceride, age, sex, race and exposures")
    parser.add_argument("--plot", metavar="FILE", help="save the link and the effects")
    arguments = parser.parse_args()

    data = pd.read_csv(arguments.path)
    exposures = data.columns.drop(["triglyceride", "age", "sex", "race"])
    index = " + ".join(f"scale(log({name}))" for name in exposures)
    data["high"] = data.triglyceride >= 150
    fit = plsim.fit_formula(f"high ~ s(age) + C(sex) + C(race) | {index}", data, family="binomial")
    result = fit.infer()
    print(result.summary())

    ratios = result.to_frame(exponentiate=True).query("part == 'linear'")
    print("\nOdds ratios\n", ratios[["term", "estimate", "ci_low", "ci_high"]].round(2))
    overall = fit.overall_effect([0.1, 0.25, 0.5, 0.75, 0.9], reference=0.5)
    print("\nThe change in risk, with all exposures at a quantile\n", overall, sep="")
    single = fit.interquartile_effects()
    print("\nAnd with one at a time, between its quartiles\n", single, sep="")

    if arguments.plot:
        figure, axes = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
        fit.plot.link(axes[0])
        overall.plot(axes[1]).set(title="All exposures together", ylabel="change in risk")
        single.plot(axes[2]).set(title="One at a time, between quartiles", xlabel="change in risk")
        figure.savefig(arguments.plot, dpi=80)


if __name__ == "__main__":
    main()
