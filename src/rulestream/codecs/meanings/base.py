"""What every meaning has in common."""

from abc import ABC, abstractmethod

from rulestream.expr.values import EvaluationError, Kind, Value, kind_of


class Meaning(ABC):
    kind: Kind
    """What rules see."""
    carrier: Kind
    """What is on the wire."""
    always_encodes = False
    """Whether the carrier is sure to hold whatever passes `fit`."""

    @abstractmethod
    def decode(self, carried: Value) -> Value:
        """Never raises: gives an `Opaque` for what rules cannot be shown."""

    @abstractmethod
    def encode(self, value: Value) -> Value:
        """Takes what `fit` gave. Raises EvaluationError rather than lose anything."""

    def fit(self, value: Value) -> Value:
        if kind_of(value) is not self.kind:
            raise EvaluationError(
                f"{{}} does not fit a {self.kind} field{' that is required' * (value is None)}", value
            )
        return value
