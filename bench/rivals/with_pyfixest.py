"""pyfixest's linear model with fixed effects."""

from typing import Any

import pyfixest


def intervals(data: Any, columns: list[str]) -> Any:
    formula = f"y ~ {' + '.join(columns)} | unit + period"
    return pyfixest.feols(formula, data, vcov={"CRV1": "unit"}).confint()
