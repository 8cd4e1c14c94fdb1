"""A path's spend, line by line, and the sentence that names the cause."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from scipy import optimize

from madp_audit.accounting.traced import traced_profile, weight
from madp_audit.auditing.outcomes.layout import layout_of
from madp_audit.auditing.statistics.evidence import reference_point
from madp_audit.sources.draws import Draws
from madp_audit.text import exact_text, lower_text
from madp_audit.tracing import laws
from madp_audit.tracing.places import short_path
from madp_audit.verification.spending import Spend

_SCALING = (laws.GAUSSIAN, laws.LAPLACE, laws.UNIFORM, laws.DISCRETE_LAPLACE, laws.DISCRETE_GAUSSIAN)


@dataclass(frozen=True)
class Site:
    """One addition of noise to data, or all those of one line together.

    Attributes:
        file: The user's own file.
        line: The line in it.
        law: Such as "gaussian" or "laplace"; "coin" and "choice" for draws from given chances.
        scale: The scale of the noise, or the least of several. None for a draw from given chances.
        shift: How far the input moved: in L2 norm for Gaussian noise, and otherwise in L1 norm.
        share: Its part of the loss, from 0 to 1.
        values: How many numbers got noise.
        count: How many additions this stands for.
        use: "noisy max", "sparse vector" or "thresholded keys", if it was accounted as that.
        library: The line inside a library that added the noise, if there is one.
        callers: The user's lines that led there, innermost first.
    """

    file: str
    line: int
    law: str
    scale: float | None
    shift: float
    share: float
    values: int
    count: int = 1
    use: str | None = None
    library: str | None = None
    callers: tuple[str, ...] = ()

    @property
    def place(self) -> str:
        """The file and line, short."""
        return f"{short_path(self.file)}:{self.line}"


@dataclass(frozen=True)
class Lead:
    """A sign of a leak that goes past the noise.

    Attributes:
        kind: "bypass" for data that go around the noise, "scale" for a scale from the data, "shared" for a
            draw that is used twice, and "seed" for a fixed seed.
        text: What was seen, in a sentence.
        file: The file of the noise that it is about, if there is any.
        line: The line in it.
        explained: Whether randomness that the trace could not follow may hide it.
    """

    kind: str
    text: str
    file: str | None
    line: int | None
    explained: bool = False


def leads_of(spend: Spend) -> Iterator[Lead]:
    for lead in spend.leads:
        text = lead["text"].replace("{}", leaf_name(spend, lead["leaves"][0]) if lead["leaves"] else "y", 1)
        yield Lead(lead["kind"], text, lead["file"], lead["line"], lead["explained"])


def leaf_name(spend: Spend, position: int) -> str:
    """The name of one of the output's numbers, with y for the output."""
    form = Draws.from_flat([(spend.reading["form"], [])]).forms[0]
    layout = layout_of(form[1] if form[0] == "noted" else form)
    return next(
        (name for name, own in layout.positions.items() if own == position), f"number {position} of y"
    )


def _shares(spend: Spend) -> list[float]:
    pure, weights = reference_point(spend.claim).delta == 0, [0.0] * len(spend.reading["lines"])
    for term in spend.reading["upper"]:
        weights[term["line"]] += weight(term, pure, spend.rate)
    return [own / sum(weights) if sum(weights) else 0.0 for own in weights]


def ledger_of(spend: Spend) -> tuple[tuple[Site, ...], tuple[Site, ...]]:
    """Each line in the order of the run, and each of their sites."""
    lines, sites = [], []
    for line, share in zip(
        spend.reading.get("lines", []), _shares(spend) if "lines" in spend.reading else [], strict=True
    ):
        power = 2 if line["law"] in laws.BELLS else 1
        rows = list(zip(line["scales"], line["shifts"], line["sizes"], strict=True))
        costs = [(shift / scale if scale else shift) ** power for scale, shift, _ in rows]
        total = math.fsum(costs)
        is_idle = line["law"] in laws.DECISIONS or (rows and not any(line["scales"]))
        if is_idle and not (total or share):
            continue
        where = (line["file"], line["line"], line["law"])
        rest = {"use": line["use"], "library": line["library"], "callers": tuple(line["callers"])}
        sites += [
            Site(*where, scale, shift, share * cost / total if 0 < total < math.inf else 0.0, size, **rest)
            for (scale, shift, size), cost in zip(rows, costs, strict=True)
        ]
        moving = [scale for scale, shift, _ in rows if shift] or line["scales"] or [None]
        shift = math.fsum(each**power for each in line["shifts"]) ** (1 / power)
        least = None if None in moving else min(moving)
        lines.append(Site(*where, least, shift, share, sum(line["sizes"]), len(rows), **rest))
    return tuple(lines), tuple(sites)


def cause_of(spend: Spend, lines: tuple[Site, ...]) -> str:
    """Why `spend` is more than the claim, naming the line that spends most."""
    top, point = max(lines, key=lambda line: line.share), reference_point(spend.claim)
    place = top.place + (f" (in {top.library})" if top.library else "")
    if spend.profile.least_delta > point.delta and (
        new := next((s for s in lines if s.use == "thresholded keys"), None)
    ):
        chance = lower_text(spend.profile.least_delta)
        return f"{new.place} shows a key that only one input has, with a chance of {chance}: more than delta."
    if not point.delta and top.law in laws.BELLS:
        return f"{place} adds Gaussian noise, which gives no pure epsilon: the claim needs a delta."
    if spend.profile.least_delta > point.delta:
        chance = lower_text(spend.profile.least_delta)
        return f"{place} gives a value that only one input can, with a chance of {chance}: more than delta."
    by_line: dict[bool, list[Any]] = defaultdict(list)
    number = max(range(len(spend.reading["lines"])), key=_shares(spend).__getitem__)
    for term in spend.reading["upper"]:
        by_line[term["line"] == number].append(term)
    if (
        top.law in _SCALING
        and top.use is None
        and (paid := _paid_share(spend, by_line[True], by_line[False]))
    ):
        sites = f" over its {top.count:,} sites" * (top.count > 1)
        others = ", after what the other lines spend" * bool(by_line[False])
        return (
            f"{place} moves by {top.shift:.4g}{sites} and its noise pays for {top.shift * paid:.4g}{others}."
        )
    spent = f"epsilon {lower_text(round(spend.epsilon, 9))} of a claimed {exact_text(point.epsilon)}"
    if top.share > 0.999:
        return f"{place} spends {spent}{f' as a {top.use}' if top.use else ''}."
    return f"The lines together spend {spent}, and {place} spends most: {top.share:.0%} of the loss."


def _paid_share(spend: Spend, own: list[Any], others: list[Any]) -> float | None:
    """The share of its shifts at which a line would meet the claim, if the others leave it any."""
    point = reference_point(spend.claim)

    def excess(log_share: float) -> float:
        share = math.exp(log_share)
        terms = [
            term
            | (
                {"detail": term["detail"] / share}
                if term["law"] in laws.ON_A_GRID
                else {"shifts": [s * share for s in term["shifts"]]}
            )
            for term in own
        ]
        epsilon = traced_profile(terms + others, [], spend.rate).epsilon(point.delta)
        return math.log(min(max(epsilon, 1e-300), 1e300) / point.epsilon)

    least = math.log(1e-3 if others else 1e-7)
    if not point.epsilon or any("shifts" not in term for term in own) or not excess(least) < 0 < excess(0.0):
        return None
    return math.exp(optimize.brentq(excess, least, 0.0, xtol=1e-5 if spend.rate is None else 1e-3))
