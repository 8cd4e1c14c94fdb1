"""The exact privacy loss of given noisy values, site by site."""

from __future__ import annotations

from typing import Any

import numpy as np

from madp_audit.tracing import laws
from madp_audit.tracing.leads import shares_draws
from madp_audit.tracing.paths import Path
from madp_audit.tracing.places import Place
from madp_audit.tracing.program import Run, Untraceable
from madp_audit.tracing.tape import Script, SiteRecord


def require_densities(path: Path) -> None:
    """The sum over the sites is the loss only if they are independent, and the output follows from them."""
    if path.leads or path.doubts:
        raise Untraceable(path.leads[0].text.replace("{}", "The output") if path.leads else path.doubts[0])
    if path.samples:
        raise Untraceable(
            f"{path.samples[0].place} samples the records, so the loss is no sum over the sites."
        )
    if path.matches or path.aliases or not path.first.equals(path.second):
        raise Untraceable("The same noisy values give another output or other sites on the other input.")
    if shares_draws(path):
        raise Untraceable("A draw is used at several sites, so the loss is no sum over them.")
    for line in path.lines:
        if line.place.law in (laws.GUARANTEE, laws.PIECEWISE, laws.PIECEWISE_CONSTANT):
            raise Untraceable(f"The density of the mechanism at {line.place} cannot be seen.")


def _sites_of(run: Run) -> list[tuple[Place, SiteRecord]]:
    found = [(place, site) for place, stream in run.streams.items() for site in stream.sites]
    return sorted(found, key=lambda each: each[1].time)


def _handing(path: Path, values: Any) -> tuple[Run, Run]:
    """A run on each input, with `values` as the noisy values in the order of the run."""
    sites, script = _sites_of(path.first), path.script()
    sizes = [site.size for _, site in sites]
    if len(values) != sum(sizes):
        raise Untraceable(f"A run has {sum(sizes):,} noisy values, and {len(values):,} were given.")
    parts = np.split(np.asarray(values, float), np.cumsum(sizes)[:-1])
    for place in path.first.streams:
        script.noisy[place] = np.concatenate([part for part, (own, _) in zip(parts, sites) if own is place])
    runs = path.again(script), path.program.run(path.inputs[1], script)
    layout = [(place, site.size) for place, site in sites]
    if any([(place, site.size) for place, site in _sites_of(run)] != layout for run in runs):
        raise Untraceable("With these noisy values the program takes another way, through other sites.")
    if not runs[0].equals(runs[1]):
        raise Untraceable("These noisy values give another output on each input.")
    return runs


def values_in(path: Path, leaves: Any) -> Any:
    """The noisy values that give an output with these numbers, if it holds a copy of each."""
    count = sum(stream.size for stream in path.first.streams.values())
    marks = 1000.0 + 7 * path.program.rng.permutation(count)
    hides = Untraceable("The output is no copy of the noisy values, so give those to `at_noisy_values`.")
    if len(path.first.additive) < len(path.first.streams):
        raise hides
    positions = {value: place for place, value in enumerate(_handing(path, marks)[0].leaves.tolist())}
    if not positions.keys() >= set(marks.tolist()):
        raise hides
    leaves = np.asarray(leaves, float)
    if leaves.size != path.first.leaves.size:
        raise Untraceable(f"An output has {path.first.leaves.size:,} numbers, and this one {leaves.size:,}.")
    values = leaves[[positions[mark] for mark in marks.tolist()]]
    if not np.allclose(_handing(path, values)[0].leaves, leaves, rtol=1e-6, atol=0, equal_nan=True):
        raise Untraceable("The program cannot give this output, or it changes its noisy values on the way.")
    return values


def drawn_on_second(path: Path) -> Any:
    """The noisy values of a fresh run on the second input."""
    run = path.program.run(path.inputs[1], Script())
    return np.concatenate([[], *(np.ravel(site.y) for _, site in _sites_of(run))])


def site_losses(path: Path, values: Any) -> list[dict[str, Any]]:
    """Each site's log density on the two inputs of `path`, up to a constant that they share."""
    first, second = (path.first, path.second) if values is None else _handing(path, values)
    found = []
    for (place, own), (_, other) in zip(_sites_of(first), _sites_of(second)):
        if place.law not in laws.DECISIONS and not np.array_equal(np.abs(own.scale), np.abs(other.scale)):
            raise Untraceable(f"The scale of the noise at {place} comes from the data.")
        logs = [float(np.sum(_log_density(place.law, site))) for site in (own, other)]
        where = {"file": place.file, "line": place.line, "law": place.law}
        found.append(where | {"values": np.ravel(own.y).astype(float).tolist(), "logs": logs})
    return found


def _log_density(law: str, site: SiteRecord) -> Any:
    x, y = np.asarray(site.x, float), np.asarray(site.y, float)
    if law == laws.COIN:
        return np.log(np.where(y == 1, x, np.where(y == 0, 1 - x, 0)))
    if law == laws.CHOICE:
        offered = (y >= 0) & (y < site.detail.size) & (y == np.rint(y))
        return np.log(np.where(offered, site.detail[np.where(offered, y, 0).astype(int)], 0))
    noise = (y - x) / site.scale
    logs, possible = laws.log_density(law, noise), np.array(True)
    if law in laws.ON_A_GRID:
        steps = (y - x) / (site.detail or 1.0)
        possible = np.abs(steps - np.rint(steps)) < 1e-6
        if law == laws.GEOMETRIC:  # it counts trials, from 1
            possible &= steps * np.sign(site.scale) > 0.5
    elif law == laws.BOUNDED_LAPLACE:
        possible = np.abs(noise) <= site.detail
    elif law == laws.TRUNCATED_LAPLACE:
        edges = (np.array(site.detail) - x[..., None]) / np.asarray(site.scale)[..., None]
        logs = logs - laws.log_masses(laws.LAPLACE, edges)[..., 0]
        possible = (site.detail[0] <= y) & (y <= site.detail[1])
    return np.where(possible, logs, -np.inf)
