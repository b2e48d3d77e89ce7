"""What can be done with a query's rows before they meet the bounds. Numeric libraries load only when used."""

from rulestream.checks.methods.base import Age, Method
from rulestream.checks.methods.chi_square import ChiSquare
from rulestream.checks.methods.forecast import Forecast
from rulestream.checks.methods.mahalanobis import Mahalanobis
from rulestream.checks.model import MethodName

METHODS: dict[MethodName, type[Method]] = {
    "plain": Method,
    "age": Age,
    "mahalanobis": Mahalanobis,
    "chi_square": ChiSquare,
    "forecast": Forecast,
}
