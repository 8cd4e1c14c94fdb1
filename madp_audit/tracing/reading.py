"""What a path shows, as plain data for the accountant and for people."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from madp_audit.tracing import laws
from madp_audit.tracing.paths import Line, OutcomeTable, Path
from madp_audit.tracing.places import Place
from madp_audit.tracing.tape import DISCRETE, INDICES

# A table's outcomes that are rarer on both inputs are not worth the error of its integrals.
_RARE = math.log(1e-13)
_SLICE = 2**18


def reading(path: Path, exposed: bool) -> dict[str, Any]:
    """The sites, the terms of the loss, the leads and the doubts.

    Each term names its line. `upper` has them all. `lower` has them less what rounding could explain, and if
    the path was `exposed`, only those that the output shows.
    """
    places = list(dict.fromkeys([line.place for line in path.lines] + [table.place for table in path.tables]))
    numbers = {place: number for number, place in enumerate(places)}
    lines = {line.place: line for line in path.lines}
    kinds = {table.place: table.law for table in path.tables if table.law != laws.CHOICE}
    terms: dict[bool, list[dict[str, Any]]] = {True: [], False: []}
    for upper, found in terms.items() if not (path.leads or path.doubts) else ():
        for line in path.spending:
            counted = line.spending if upper or not exposed else line.spending & line.shown
            if upper or not (line.hidden and not exposed):
                found += ({"line": numbers[line.place], **term} for term in _terms(line, counted, upper))
        for table in path.tables:
            if upper or table.exact or (table.exact is None and not exposed):
                found.append({"line": numbers[table.place], **_table_term(table, upper)})
        if not upper:
            found += ({"line": numbers[place], **term} for place, term in path.partial)
        if path.summed_at:
            mu = path.summed_mu * (1 if upper else 1 - 1e-3)
            found.append({"line": numbers[path.summed_at], "law": laws.GAUSSIAN, "shifts": [mu]})
    hidden = [f"at {line.place} {line.hidden}" for line in path.spending if line.hidden]
    hidden += [
        f"at {t.place} the output may hide which outcome the {t.law} had"
        for t in path.tables
        if t.exact is False
    ]
    hidden += [
        f"at {line.place} only the library's own bound can be seen"
        for line in path.spending
        if line.place.law == laws.GUARANTEE
    ]
    sample, first = path.sample, path.first
    coins = any(p.law in (DISCRETE, INDICES) for p in first.loose - {sample and sample.place}) or any(
        p.law in laws.DECISIONS and p is not (sample and sample.place) for p in first.streams
    )
    return {
        "lines": [_described(place, lines.get(place), kinds.get(place)) for place in places],
        "upper": terms[True],
        "lower": terms[False],
        "sample": sample and {"place": str(sample.place), "rate": sample.rate, "poisson": sample.poisson},
        "leads": [
            {
                "kind": lead.kind,
                "text": lead.text,
                "leaves": lead.leaves,
                "explained": lead.explained,
                **_where(lead.place),
            }
            for lead in path.leads
        ],
        "doubts": path.doubts,
        "hidden": hidden,
        "notes": path.notes,
        "form": first.form if path.leads else None,
        "coins": coins and not any(table.law == laws.CHOICE for table in path.tables),
        "single": sum(len(stream.sites) for stream in first.streams.values()) <= 1 and not first.loose,
    }


def _where(place: Place | None) -> dict[str, Any]:
    return {"file": place and place.file, "line": place and place.line}


def _described(place: Place, line: Line | None, use: str | None) -> dict[str, Any]:
    described = {**_where(place), "law": place.law, "use": use, "library": place.library}
    described |= {"callers": list(place.callers), "scales": [], "shifts": [], "sizes": []}
    if line:
        stream, gap = line.stream, np.where(line.moved, np.abs(line.gap), 0)
        shifts: Any
        if place.law == laws.CHOICE:
            pairs = zip(stream.sites, line.other.sites)
            shifts = [
                np.abs(a.detail - b.detail).sum() / 2 if a.detail.shape == b.detail.shape else 1
                for a, b in pairs
            ]
        elif place.law in laws.BELLS:
            shifts = np.sqrt(np.add.reduceat(gap * gap, stream.starts, dtype=float))
        else:
            shifts = np.add.reduceat(gap, stream.starts, dtype=float)
        scales = [
            abs(s.scale) if type(s.scale) is float else float(np.abs(s.scale).min()) for s in stream.sites
        ]
        described |= {"shifts": np.asarray(shifts, float).tolist(), "sizes": stream.sizes.tolist()}
        described["scales"] = scales if line.is_additive else [None] * len(scales)
    return described


def _table_term(table: OutcomeTable, upper: bool) -> dict[str, Any]:
    first, second = table.first, table.second
    if table.slack > 1e-6 and first.size > 2:
        common = np.maximum(first, second) > _RARE
        first, second = first[common], second[common]
    term = {"law": "chances", "first": first.tolist(), "second": second.tolist(), "count": 1}
    return term | {"slack": 0.0 if upper else table.slack}


def _sizes(line: Line, chosen: Any, upper: bool) -> Any:
    """How far these coordinates moved, at most or at least."""
    gap = line.gap[chosen]
    size = np.abs(gap) * np.asarray(line.bounds[upper], gap.dtype)
    if upper or line.place.law in laws.ON_A_GRID:
        return size
    # The inputs were rounded, each in its last few digits, and a long sum in more.
    unit = np.finfo(gap.dtype).eps
    return np.maximum(size * (1 - max(4096 * unit, 1e-9)) - 4 * unit * np.abs(line.stream.x[chosen]), 0)


def _gaussian_terms(line: Line, counted: Any, upper: bool) -> Iterator[dict[str, Any]]:
    """One for each round of sampling. A training has so many coordinates that they are read in slices."""
    totals = np.zeros(1 if line.rounds is None else line.rounds.max() + 1)
    for start in range(0, counted.size, _SLICE):
        chosen = start + np.flatnonzero(counted[start : start + _SLICE])
        squares = (_sizes(line, chosen, upper) / line.stream.scale[chosen]) ** 2
        totals += (
            squares.sum() if line.rounds is None else np.bincount(line.rounds[chosen], squares, totals.size)
        )
    for number, total in enumerate(totals):
        yield {
            "law": laws.GAUSSIAN,
            "shifts": [math.sqrt(total)],
            "round": -1 if line.rounds is None else number,
        }


def _terms(line: Line, counted: Any, upper: bool) -> Iterator[dict[str, Any]]:
    stream, law = line.stream, line.place.law
    if not counted.any():
        return
    if law == laws.GAUSSIAN:
        yield from _gaussian_terms(line, counted, upper)
        return
    chosen = np.flatnonzero(counted)
    if not line.is_additive:
        yield from _decision_terms(line, chosen, upper)
        return
    gap, scale, size = line.gap[chosen], stream.scale[chosen], _sizes(line, chosen, upper)
    rounds = np.full(1, -1) if line.rounds is None else line.rounds[chosen]
    details = [site.detail for site in stream.sites]
    kinds = list(dict.fromkeys(details))
    kind = (
        stream.each([kinds.index(each) for each in details])[chosen]
        if len(kinds) > 1
        else np.zeros(chosen.size)
    )
    width = np.abs(scale) if law in laws.ON_A_GRID else np.zeros(chosen.size)
    groups, of_group = np.unique(
        np.c_[np.broadcast_to(rounds, chosen.size), kind, width], axis=0, return_inverse=True
    )
    order = np.argsort(of_group.ravel(), kind="stable")
    for (number, which, wide), own in zip(
        groups, np.split(order, np.cumsum(np.bincount(of_group.ravel()))[:-1])
    ):
        term, detail = {"law": law, "round": int(number)}, kinds[int(which)]
        if law in (laws.DISCRETE_LAPLACE, laws.DISCRETE_GAUSSIAN):
            steps = (np.ceil if upper else np.floor)(np.round(size[own] / (detail or 1.0), 6))
            yield term | {"shifts": steps.tolist(), "detail": wide / (detail or 1.0)}
        elif law in (laws.LAPLACE, laws.UNIFORM, laws.BOUNDED_LAPLACE, laws.PIECEWISE_CONSTANT):
            yield term | {"shifts": (size[own] / np.abs(scale[own])).tolist(), "detail": detail}
        else:
            x, own_scale = stream.x[chosen[own]] / scale[own], scale[own]
            other = x - np.sign(gap[own]) * size[own] / own_scale
            if law != laws.TRUNCATED_LAPLACE:
                x, other = np.zeros(own.size), np.round(other - x, 12)
            for (a, b, unit_), count in Counter(zip(x.tolist(), other.tolist(), own_scale.tolist())).items():
                shape = (detail[0] / unit_, detail[1] / unit_) if law == laws.TRUNCATED_LAPLACE else detail
                if a != b:
                    first, second = laws.cell_chances(law, a, b, shape)
                    yield (
                        term
                        | {
                            "law": "chances",
                            "first": first.tolist(),
                            "second": second.tolist(),
                            "count": count,
                        }
                        | ({"unbounded": True} if law == laws.GUMBEL else {})
                    )


def _decision_terms(line: Line, chosen: Any, upper: bool) -> Iterator[dict[str, Any]]:
    stream, law = line.stream, line.place.law
    sites = (np.searchsorted(stream.starts, chosen, "right") - 1).tolist()
    if law == laws.GUARANTEE:
        for site in sites if upper else ():
            spend = stream.sites[site].detail[1]
            yield {"law": law, "shifts": [float(spend(int(line.gap[site]))) if spend else math.inf]}
        return
    pairs: list[Any]
    if law == laws.COIN:
        pairs = [
            ((1 - a, a), (1 - b, b)) for a, b in zip(stream.x[chosen].tolist(), line.other_x[chosen].tolist())
        ]
    else:
        pairs = [
            tuple(tuple(side.sites[site].detail.tolist()) for side in (stream, line.other)) for site in sites
        ]
    for pair, count in Counter(pairs).items():
        size = max(map(len, pair))
        first, second = (np.log(np.pad(side, (0, size - len(side)))).tolist() for side in pair)
        yield {
            "law": "chances",
            "first": first,
            "second": second,
            "count": count,
            "slack": 0.0 if upper else 1e-6,
        }
