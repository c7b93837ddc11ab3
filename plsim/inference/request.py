"""The options of `Fit.infer`, checked once."""

from dataclasses import dataclass

from plsim.support.messages import check_choice

#: The first of each is the default.
METHODS = ("orthogonal", "classic")
COVARIANCES = ("robust", "constant")
SCALES = ("original", "standardized")


@dataclass(frozen=True)
class Request:
    """The class's attributes are the defaults of every interface."""

    method: str = METHODS[0]
    cov: str = COVARIANCES[0]
    scale: str = SCALES[0]

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_choice("cov", self.cov, COVARIANCES)
        check_choice("scale", self.scale, SCALES)

    @property
    def classic(self) -> bool:
        return self.method == "classic"

    @property
    def robust(self) -> bool:
        return self.cov == "robust"

    @property
    def standardized(self) -> bool:
        return self.scale == "standardized"
