"""What a program spends: reading pairs, climbing towards the worst, and confirming that it is too much."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from random import Random
from typing import Any

from madp_audit.accounting import PrivacyProfile
from madp_audit.accounting.traced import traced_profile
from madp_audit.auditing.statistics.evidence import reference_point
from madp_audit.claims import ApproximateDP, Claim, CurveDP, GaussianDP, ZeroConcentratedDP
from madp_audit.neighbours import Neighbours
from madp_audit.progress import Progress, Update
from madp_audit.tracing.targets import TargetTracer

Pair = tuple[Any, Any]

# An upper bound this close to the claim is the claim, but for the accountant's own margins.
_TIGHT = 1.02
_MOST_CONFIRMED, _MOST_LEADS = 3, 3
_FEWEST_PATHS, _MOST_PATHS, _PATHS_IN_VAIN = 3, 2000, 8
_OTHER_PATHS, _OTHER_PATHS_WITH_COINS, _PATH_SECONDS = 3, 24, 0.04
_STEPS_IN_VAIN, _MOST_STEPS, _MOST_CLOSER = 80, 2000, 24


@dataclass(eq=False)
class Spend:
    """The tracer's reading of one path on one pair, and what it costs against the claim."""

    pair: Pair
    reading: dict[str, Any]
    claim: Claim
    # Profiles by their terms, as many pairs and paths have the same.
    known: dict[Any, PrivacyProfile] = field(repr=False, default_factory=dict)

    @property
    def doubts(self) -> list[str]:
        return [self.reading["untraceable"]] if "untraceable" in self.reading else self.reading["doubts"]

    @property
    def leads(self) -> list[dict[str, Any]]:
        return self.reading.get("leads", [])

    @property
    def is_told(self) -> bool:
        return not (self.doubts or self.leads)

    @property
    def rate(self) -> float | None:
        return self.reading["sample"] and self.reading["sample"]["rate"]

    @cached_property
    def terms(self) -> int:
        """Equal for equal losses."""
        return hash(repr((self.reading["upper"], self.reading["lower"], self.rate)))

    @cached_property
    def profile(self) -> PrivacyProfile:
        if self.terms not in self.known:
            self.known[self.terms] = traced_profile(self.reading["upper"], self.reading["lower"], self.rate)
        return self.known[self.terms]

    @cached_property
    def epsilon(self) -> float:
        return self.profile.epsilon(reference_point(self.claim).delta)

    @property
    def size(self) -> tuple[float, float]:
        """By which to order spends. Where epsilon is infinite, delta still grows."""
        finite = self.epsilon < math.inf
        return self.epsilon, 0.0 if finite else self.profile.delta(reference_point(self.claim).epsilon)

    @cached_property
    def exceeds(self) -> bool:
        """Whether the terms that count from below cost more than the claim."""
        return not self._within(1 + 1e-9) and self.profile.counterexample(self.claim) is not None

    @cached_property
    def fits(self) -> bool:
        return self._within(1 + 1e-9) or (self._within(_TIGHT) and not self.exceeds)

    def _within(self, factor: float) -> bool:
        if isinstance(self.claim, ApproximateDP) and self.epsilon <= self.claim.epsilon * factor:
            return True
        return self.profile.satisfies(_loosened(self.claim, factor))

    def point(self) -> tuple[float, float] | None:
        """The claim's (epsilon, delta) that this path breaks most. None for a claim about every epsilon."""
        if isinstance(self.claim, ApproximateDP):
            return self.claim.epsilon, self.claim.delta
        return max(self.claim.points, key=self.evidence) if isinstance(self.claim, CurveDP) else None

    def evidence(self, point: tuple[float, float] | None) -> float:
        """This path's delta over the claim's. If the claim is true, its mean over paths is at most 1."""
        if not self.is_told or not self.exceeds:
            return 0.0
        return self.profile.delta_bounds(point[0]).lower / point[1] if point and point[1] else math.inf


def _loosened(claim: Claim, factor: float) -> Claim:
    if isinstance(claim, GaussianDP):
        return GaussianDP(claim.mu * factor)
    if isinstance(claim, ZeroConcentratedDP):
        return ZeroConcentratedDP(claim.rho * factor**2)
    points = claim.points if isinstance(claim, CurveDP) else ((claim.epsilon, claim.delta),)
    return CurveDP("", tuple((epsilon * factor, min(delta * factor, 1 - 1e-16)) for epsilon, delta in points))


@dataclass
class Findings:
    """What the runs showed.

    worst: the path that spends most, of those that could be told.
    overspent: on how many fresh paths it was confirmed to cost more than the claim; 0 if it was not.
    leads: a path for each kind of lead, with the attacks that are aimed at it.
    doubts: why the claim can be neither passed nor failed.
    """

    worst: Spend | None = None
    overspent: int = 0
    leads: list[tuple[Spend, list[dict[str, Any]]]] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    pairs: int = 0
    untried: int = 0
    runs: int = 0


class Search:
    """`seconds` is for looking at pairs, and `confirming_seconds` for confirming. `alpha` is the chance
    of calling a true claim overspent because only some paths overspend."""

    def __init__(
        self,
        tracer: TargetTracer,
        claim: Claim,
        alpha: float,
        seed: int,
        seconds: tuple[float, float],
        progress: Progress,
    ) -> None:
        self._tracer, self._claim, self._alpha, self._progress = tracer, claim, alpha, progress
        self.seconds, self._confirming_seconds = seconds
        self._random, self._known = Random(seed), dict[Any, PrivacyProfile]()
        self._told: list[Spend] = []
        self._raising: list[str] = []
        self._last: Spend | None = None
        self._start = time.monotonic()
        self.found = Findings()
        # Is shown each path as it is read, which then does not depend on the speed of the machine.
        self.on_path: Callable[[Spend], None] | None = None

    def run(self, pairs: list[Pair], neighbours: Neighbours | None) -> Findings:
        found = self.found
        for number, pair in enumerate(pairs):
            if number and self.out_of_time():
                found.untried = len(pairs) - number
                break
            self._visit(pair, len(pairs))
        if neighbours and self._told:
            self._visit_edges(neighbours)
            self._climb(neighbours)
            self._alpha /= 2  # for a second judgement, on a closer pair
        self._told.sort(key=lambda spend: spend.size, reverse=True)
        if self._told and self._told[0].fits:
            self._try_other_paths()
        found.worst = self._told[0] if self._told else None
        worst = found.worst
        self._judge()
        if neighbours and worst and not (worst.fits or found.overspent):
            self._judge_closer(worst, neighbours)
        if found.worst and not (found.overspent or found.leads or found.doubts):
            self._strain(found.worst)
        if not (self._told or found.leads or found.doubts):
            found.doubts += self._raising[:1]
        return found

    def ask(self, question: str, **arguments: Any) -> dict[str, Any]:
        answer = self._tracer.ask(question, self._random.getrandbits(62), **arguments)
        self.found.runs = answer["runs"]
        return answer

    def out_of_time(self) -> bool:
        return time.monotonic() - self._start > self.seconds

    def read(self, pair: Pair, control: bool = True, patient: bool = False) -> Spend:
        """A fresh path. A `patient` one does not depend on the speed of the machine."""
        reading = self.ask("read", inputs=list(pair), control=control, patient=patient or bool(self.on_path))
        self._last = Spend(pair, reading, self._claim, self._known)
        if self.on_path:
            self.on_path(self._last)
        return self._last

    def _visit(self, pair: Pair, total: int) -> Spend:
        self._progress(Update("tracing", min(self.found.pairs, total), total))
        self.found.pairs += 1
        return self._noted(self.read(pair))

    def _noted(self, spend: Spend) -> Spend:
        found = self.found
        if spend.is_told:
            self._told.append(spend)
        elif spend.leads:
            kinds = [_kind(other) for other, _ in found.leads]
            if _kind(spend) not in kinds and len(kinds) < _MOST_LEADS:
                found.leads.append((spend, self.ask("aim").get("aims", [])))
        elif spend.reading.get("raised"):
            self._raising += spend.doubts
        else:
            found.doubts += [doubt for doubt in spend.doubts if doubt not in found.doubts]
        return spend

    def _visit_edges(self, neighbours: Neighbours) -> None:
        """Visit the pairs at which the output takes its last form, as where a group passes its threshold."""
        for chain in neighbours.chains():
            if self.out_of_time():
                return
            low, high = 0, chain.steps
            last = self.ask("form", inputs=[chain.at(high)]).get("form")
            if self.ask("form", inputs=[chain.at(low)]).get("form") == last:
                continue
            while high - low > 1:
                middle = (low + high) // 2
                is_last = self.ask("form", inputs=[chain.at(middle)]).get("form") == last
                low, high = (low, middle) if is_last else (middle, high)
            for pair in neighbours.checked([(chain.at(low), chain.at(high))]):
                self._visit(pair, self.found.pairs + 1)

    def _judge_closer(self, worst: Spend, neighbours: Neighbours) -> None:
        """Judge the closest pair that still spends too much.

        If a user has more than the code keeps, what moves depends on its draws. With less, it does not.
        """
        closest, offers = worst, neighbours.closer(worst.pair)
        for _ in range(_MOST_CLOSER):
            if (pair := next(offers, None)) is None:
                break
            if (spend := self.read(pair)).is_told and not spend.fits:
                closest, offers = spend, neighbours.closer(pair)
        if closest is worst:
            return
        found, before = self.found, (self._told, self.found.worst, list(self.found.doubts))
        self._told = [closest]
        self._judge()
        if not found.overspent:
            self._told, found.worst, found.doubts = before

    def _climb(self, neighbours: Neighbours) -> None:
        here = best = max(self._told, key=lambda spend: spend.size)
        in_vain = 0
        for step in range(_MOST_STEPS):
            if in_vain >= _STEPS_IN_VAIN or self.out_of_time():
                return
            pair, in_vain = neighbours.varied(here.pair, self._random), in_vain + 1
            if pair is None or not (spend := self._visit(pair, step + self.found.pairs + 1)).is_told:
                continue
            if spend.size > best.size and not _close(spend, best):
                best, in_vain = spend, 0
            else:
                self._told.pop()
            # Level ground is walked too, as the next rise may be two changes away.
            here = spend if _close(spend, best) else here

    def _try_other_paths(self) -> None:
        """What moves may depend on earlier noise, or on coins."""
        first = self._told[0]
        if first.reading["single"]:
            return
        coins, start, spends = first.reading["coins"], time.monotonic(), [first]
        for tried in range(_OTHER_PATHS_WITH_COINS if coins else _OTHER_PATHS):
            varies = any(not _close(spend, first) for spend in spends)
            # To stop before anything has moved would leave no verdict, so a busy machine gets longer.
            unseen = coins and not any(spend.reading["upper"] for spend in spends)
            seconds = _PATH_SECONDS * (100 if unseen else 1 + 10 * coins)
            if tried > coins and (time.monotonic() - start > seconds or not (coins or varies)):
                break
            if not (spend := self._noted(self.read(first.pair, control=False))).is_told:
                return
            spends.append(spend)
        self._told.sort(key=lambda spend: spend.size, reverse=True)
        if any(not _close(spend, first) for spend in spends):
            self.found.notes.append(
                f"The spend depends on earlier random draws. It is the largest of {len(spends)} paths, and "
                "holds for that path only."
            )
        elif coins and not any(spend.reading["upper"] for spend in self._told):
            self.found.doubts.append(
                "Nothing moved on any path, but the program tosses coins that may have left the changed "
                "record out. Audit the outputs."
            )

    def _strain(self, worst: Spend) -> None:
        """Before a pass, hand rare draws to a path on the pair that spends most."""
        is_held = self._last and self._last.pair is worst.pair and self._last.is_told
        if is_held or self.read(worst.pair, control=False).is_told:
            strained = Spend(worst.pair, self.ask("strain"), self._claim, self._known)
            if not strained.is_told:
                self._noted(strained)
            elif "upper" in strained.reading and not strained.fits:
                self.found.doubts.append(
                    f"Rare draws lead to a path that spends epsilon {strained.epsilon:.3g}. Whether it is "
                    "rare enough for the claim cannot be told. Audit the outputs."
                )

    def _judge(self) -> None:
        doubts: list[str] = []
        distinct = {spend.terms: spend for spend in reversed(self._told) if not spend.fits}
        for spend in sorted(distinct.values(), key=lambda spend: spend.size, reverse=True)[:_MOST_CONFIRMED]:
            refined, doubt = self._confirm(spend)
            if self.found.overspent:
                self.found.worst = refined
                return
            self._told = [refined if other.terms == spend.terms else other for other in self._told]
            doubts += filter(None, [doubt])
        if len(distinct) > _MOST_CONFIRMED and not doubts:
            for spend in [spend for spend in self._told if not spend.fits]:
                refined = self._exposed(self.read(spend.pair))
                self._told[self._told.index(spend)] = refined if refined.is_told else spend
                if not (refined.is_told and refined.fits):
                    doubts.append(_why_hidden(refined))
                    break
        self.found.doubts += dict.fromkeys(doubts)
        self.found.worst = max(self._told, key=lambda spend: spend.size, default=None)

    def _exposed(self, spend: Spend) -> Spend:
        """`spend`, which must be the last one read, with only what the output shows counting from below."""
        return Spend(spend.pair, self.ask("expose"), self._claim, self._known) if spend.is_told else spend

    def _confirm(self, first: Spend) -> tuple[Spend, str | None]:
        """Bet on fresh paths that they overspend. Returns the path to show, and any doubt that is left."""
        point, start = first.point(), time.monotonic()
        # By Ville's inequality, neither stake grows to 1 / alpha with more than that chance.
        stakes, goal = [0.5, 0.5], _MOST_CONFIRMED / self._alpha
        shown, in_vain, paths = first, 0, 0
        for paths, (fresh, spend) in enumerate(self._fresh_paths(first), 1):
            if not spend.is_told:
                return first, _why_hidden(spend)
            if not fresh.fits and not spend.exceeds:
                if spend.fits:  # a closer look has accounted for it
                    return spend, None
                if in_vain >= _FEWEST_PATHS - 1 or first.reading["single"]:
                    return spend, _why_hidden(spend)
            evidence = spend.evidence(point)
            shown = spend if spend.exceeds or not (shown.exceeds or spend.fits) else shown
            stakes = [stakes[0] and stakes[0] * evidence, stakes[1] * (1 + evidence) / 2]
            # A single site with no other draw has the same shift on every path.
            if sum(stakes) >= goal or (spend.exceeds and spend.reading["single"]):
                self.found.overspent = paths
                return spend, None
            in_vain = 0 if evidence > 1 else in_vain + 1
            late = paths >= _FEWEST_PATHS and time.monotonic() - start > self._confirming_seconds
            if in_vain >= _PATHS_IN_VAIN or late:
                break
        if shown.reading["hidden"]:
            return shown, _why_hidden(shown)
        return shown, (
            f"A path spends more than the claim, but {paths} fresh paths did not confirm it. That may "
            "happen with a chance of delta. If every path does, give the trace a larger budget."
        )

    def _fresh_paths(self, first: Spend) -> Iterator[tuple[Spend, Spend]]:
        """Each as read, and as exposed. A path with the same terms as the last is not probed again."""
        exposed: dict[int, Spend] = {}
        for _ in range(_MOST_PATHS):
            self._progress(Update("confirming", 0, 1))
            fresh = self.read(first.pair, control=False)
            if not fresh.is_told or fresh.fits:
                yield fresh, fresh
                continue
            if fresh.terms not in exposed or not exposed[fresh.terms].exceeds:
                exposed[fresh.terms] = self._exposed(fresh)
            yield fresh, exposed[fresh.terms]


def _kind(spend: Spend) -> tuple[Any, ...]:
    return tuple(spend.leads[0][name] for name in ("kind", "file", "line"))


def _close(one: Spend, other: Spend) -> bool:
    return all(a == b or math.isclose(a, b, rel_tol=1e-4) for a, b in zip(one.size, other.size, strict=True))


def _why_hidden(spend: Spend) -> str:
    if not spend.is_told:
        return "Some paths cannot be told. " + (spend.doubts[0] if spend.doubts else spend.leads[0]["text"])
    reason = next(iter(spend.reading["hidden"]), "only a part of that is sure to be spent")
    return f"Counted one by one, the sites cost more than the claim, but {reason}. Audit the outputs."
