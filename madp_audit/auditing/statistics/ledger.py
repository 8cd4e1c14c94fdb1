"""The account of one result's alpha. Every test draws its level here, so together they cannot overspend."""

_ROUNDING = 1e-9


class Overdrawn(RuntimeError):
    """More alpha was asked for than is left. Such a result would not hold at its stated level."""


class Ledger:
    """An amount of alpha to share out. By the union bound, all tests that drew on it hold together."""

    def __init__(self, alpha: float) -> None:
        self.alpha, self.spent = alpha, 0.0

    def draw(self, share: float = 1.0, *, tests: int = 1) -> float:
        """Spend `share` of the whole amount on this many tests, and return the level of each."""
        level = share * self.alpha
        if not 0 <= level <= self.alpha * (1 + _ROUNDING) - self.spent:
            raise Overdrawn(f"{level:g} was asked for, but {self.spent:g} of {self.alpha:g} is spent")
        self.spent += level
        return level / max(tests, 1)

    def set_aside(self, share: float) -> "Ledger":
        """Spend `share` of the whole amount on a ledger of its own."""
        return Ledger(self.draw(share))
