"""Recording a run on one input and replaying it on the other, until their sites line up."""

from __future__ import annotations

from typing import Any

import numpy as np

from madp_audit.tracing import amplification, comparisons, escapes, keys, laws, leads, orders
from madp_audit.tracing.paths import BYPASS, Lead, Path
from madp_audit.tracing.places import Place
from madp_audit.tracing.program import AlwaysRaises, Program, Run, Untraceable, differs
from madp_audit.tracing.sampling import records_of, rows_of, samples_in
from madp_audit.tracing.tape import CONTINUOUS, DISCRETE, Script

_MOST_TRIES = 8
_MARK_IT = "Wrap the sampler with madp_audit.sampler, or audit the outputs."


class _Learned(Exception):
    """The runs changed what is known of the program's places, so they must be made again."""


def follow(program: Program, pair: tuple[Any, Any], control: bool = True) -> Path:
    """A fresh path through the program on `pair`. The larger input comes first in it.

    With `control`, it is checked that the noisy values alone decide the output.
    """
    rows = [rows_of(x) for x in pair]
    if rows[0] is not None and rows[1] is not None and len(rows[0]) < len(rows[1]):
        pair, rows = (pair[1], pair[0]), rows[::-1]
    records = records_of(rows[0], rows[1]) if rows[0] is not None and rows[1] is not None else None
    for attempt in range(_MOST_TRIES):
        first = program.run(pair[0], Script(records=records.sizes[0] if records else -1))
        try:
            return _completed(
                Path(program, pair, records, first, first), control, cold=program.runs < 2 and not attempt
            )
        except _Learned:
            continue
    raise Untraceable("The program draws in other places on every run, so its runs cannot be lined up.")


def _completed(path: Path, control: bool, cold: bool) -> Path:
    _require_finished(path.first)
    _learn_sites(path)
    _replay(path)
    _require_finished(path.second)
    orders.line_up(path)
    _learn_sites(path)
    if control and path.second.tape.repeating:
        _learn_constants(path, path.second.tape.repeating)
    if isinstance(path.first.output, BaseException) and path.first.form == path.second.form:
        cause = f"{type(path.first.output).__name__}: {path.first.output}"
        raise AlwaysRaises(f"The program raised on both inputs ({cause[:200]}).")
    lines = path.lines_of(path.first, path.second)
    if lines is None or not path.first.equals(path.second):
        if cold and _unmatched(path):
            raise _Learned  # the first runs may have filled a cache
        _require_control(path)
        lines = _realigned(path, lines)
    if lines is None:
        return _unaligned(path)
    path.lines = lines
    if not path.first.equals(path.second):
        if escapes.close(path):
            raise _Learned
        if not (comparisons.enumerate_outcomes(path) or escapes.recover(path)):
            leads.explain_difference(path)
    elif control:
        _control(path)
    leads.examine(path)
    if not path.leads and not path.doubts:
        _doubt_changed_draws(path)
        if comparisons.wants_threshold(path) and escapes.close(path):
            raise _Learned
        amplification.find_rounds(path)
        comparisons.find_comparisons(path, thorough=False)
    return path


def _require_finished(run: Run) -> None:
    if run.tape.abandoned:
        raise Untraceable(f"It cannot be traced: {run.tape.abandoned}.")


def _replay(path: Path) -> None:
    """Run the second input. If records are sampled, first make sure that the changed ones are picked."""
    path.samples = samples_in(path.first, path.records) if path.records else []
    natural = path.first
    # Where several records differ, no place in an order is the worst for all of them.
    picking = [
        sample for sample in path.samples if sample.rate is not None or sample.records.changed.size == 1
    ]
    for _ in range(2):
        if picking:
            script = path.script(natural, noisy=False)
            script.noisy = {}
            for sample in picking:
                sample.impose(script, np.ones(sample.starts.size, bool), path.program.rng)
            path.first = path.again(script)
            amplification.refresh(path)
        path.second = path.across(path.script())
        lines = path.lines_of(path.first, path.second) if picking else None
        if lines is None or any(line.moved.any() for line in lines) or not path.first.equals(path.second):
            return
        # Coins may say which records to drop, and of an order the end may be used.
        picking = [sample for sample in picking if sample.place.law == laws.COIN or sample.rate is None]
        if not picking:
            return
        for sample in picking:
            sample.turn()


def _learn_sites(path: Path) -> None:
    """An addition of 0 is a site, if the same addition meets other values too."""
    runs, roles = (path.first, path.second), path.program.roles
    zeroed = set().union(*(run.tape.zeroed for run in runs))
    met = {place for run in runs for place in run.streams} | roles.sites
    if zeroed & met:
        roles.sites |= zeroed & met
        raise _Learned


def _learn_constants(path: Path, repeating: set[Place]) -> None:
    """A draw that repeats may only follow from a seed that was itself drawn. A fresh run tells."""
    script = Script(records=path.script().records)
    old, new = path.first.tape.draws, path.again(script).tape.draws
    fixed = {
        key[0]
        for key in old.keys() & new.keys()
        if key[0] in repeating and np.array_equal(old[key].value, new[key].value)
    }
    if fixed:
        path.program.roles.constants |= fixed
        raise _Learned


def _unmatched(path: Path) -> set[Place]:
    return {key[0] for key in path.first.tape.draws.keys() ^ path.second.tape.draws.keys()}


def _same(first: Run, second: Run) -> bool:
    """Whether two runs on one input met the same values, and gave the same output."""
    return (
        first.equals(second)
        and first.streams.keys() == second.streams.keys()
        and all(
            stream.size == second.streams[place].size and not differs(stream.x, second.streams[place].x).any()
            for place, stream in first.streams.items()
        )
    )


def _require_control(path: Path) -> None:
    if not _same(path.first, path.again(path.script())):
        raise Untraceable(
            "Two runs on one input differ although all the draws that were seen are the same, so the program "
            f"has other randomness or keeps state. {_MARK_IT}"
        )


def _control(path: Path) -> None:
    """With its noisy value handed back, a draw itself must not matter."""
    sources = {line.place.source for line in path.lines if line.moved.any() and line.place.source}

    def unaffected(scrambled: set[Place]) -> bool:
        script = path.script()
        script.scrambled = frozenset(scrambled)
        run = path.again(script)
        if run.tape.repeating - path.second.tape.repeating:  # as from a seed that the input sets
            _learn_constants(path, run.tape.repeating)
        return _same(path.first, run)

    if unaffected(sources):
        return
    _require_control(path)
    path.program.roles.plain |= {source for source in sources if not unaffected({source})} or sources
    raise _Learned


def _realigned(path: Path, lines: Any) -> Any:
    """Pair off sites that lie on other branches, or under other keys."""
    own, other = (
        [place for place in one.streams if place not in two.streams]
        for one, two in ((path.first, path.second), (path.second, path.first))
    )
    sizes = [path.first.streams[p].size for p in own], [path.second.streams[p].size for p in other]
    if own and [p.law for p in own] == [p.law for p in other] and sizes[0] == sizes[1]:
        path.aliases = dict(zip(other, own))
        path.second = path.across(path.script())
        return path.lines_of(path.first, path.second)
    return path.lines_of(path.first, path.second) if keys.match_keys(path) else lines


def _unaligned(path: Path) -> Path:
    if comparisons.enumerate_outcomes(path):
        return path
    counts = {
        place: [run.streams[place].size if place in run.streams else 0 for run in (path.first, path.second)]
        for place in (*path.first.streams, *path.second.streams)
    }
    place = next((place for place, (a, b) in counts.items() if a != b), next(iter(counts)))
    text = f"{place} draws {counts[place][0]:,} values on one input and {counts[place][1]:,} on the other"
    if path.first.equals(path.second):
        path.doubts.append(f"The sites do not line up: {text}. Audit the outputs.")
    else:
        path.leads.append(Lead(BYPASS, f"{text}, and the output differs.", place, explained=True))
    return path


def _doubt_changed_draws(path: Path) -> None:
    """A draw whose arguments come from the data leaks in a way that equal outputs do not rule out."""
    own, other = path.first.tape.draws.keys(), path.second.tape.draws.keys()
    lined_up = {key[0] for sample in path.samples for key in sample.counts}
    shapes = [
        {(key[0], key[1][0]) for key in keys_ if key[0].law in (CONTINUOUS, DISCRETE)}
        for keys_ in (own - other, other - own)
    ]
    for place, _ in shapes[0] & shapes[1]:
        if place not in lined_up:
            path.doubts.append(
                f"{place} draws from a law that depends on the data, and is not known. {_MARK_IT}"
            )
            return
