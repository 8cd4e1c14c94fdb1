"""What each step, agent and channel of a learner spends, and the total for one user.

An entry is what one MA-LDP message of the last user would spend by itself: the `matrix`, the `vector` or the
`reward` update of one agent at one step. Entries do not add up to the total, because no trajectory is the
worst for all of them. In a model with over 1,500 moves they are looser bounds, from the range of each
coordinate.

Totals hold for any `aux`, so they also cover a user who comes back, under aggregated trust even within one
epoch. `releases` is about what the server gets, given `aux`. `everything` adds what agents tell each other,
and is infinite while rewards are shared without noise. Each is epsilon at the claim's delta; the JSON also
has delta at the claim's epsilon.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from learners import Aux
from learners.arrays import Floats
from learners.releases import term_count
from learners.surveys import Survey
from madp_audit.accounting import PrivacyProfile, profile_of
from madp_audit.claims import ApproximateDP, claim_to_json
from madp_audit.errors import UsageError
from madp_audit.maldp.releases.guarantees import (
    channel_law,
    distance_for_any_aux,
    group_distance,
    law_of,
    norm_of,
    profile_within,
)
from madp_audit.maldp.releases.pairs import moves_with_rewards
from madp_audit.maldp.setups import JOINT_DP
from madp_audit.maldp.training import Setup, Training
from madp_audit.presentation import Presentable
from madp_audit.text import upper_text

EPISODES = (1, 10, 100)
# With more moves than this, the box around their statistics stands in for the diameter.
_MAX_PAIRED = 1500


@dataclass(frozen=True)
class PrivacyCost:
    """Two upper bounds: epsilon at the claim's delta, and delta at the claim's epsilon."""

    epsilon: float
    delta: float


UNLIMITED = PrivacyCost(math.inf, 1.0)


@dataclass(frozen=True)
class MessageCost:
    """What one message would spend if it were the only one. Steps and agents count from 1."""

    step: int
    agent: int
    channel: str  # "matrix", "vector" or "reward"
    spend: PrivacyCost


@dataclass(frozen=True)
class TotalCost:
    """What a user spends in this many episodes, whatever the server has learnt in between."""

    episodes: int
    releases: PrivacyCost  # given aux
    everything: PrivacyCost


@dataclass(frozen=True, repr=False)
class PrivacyLedger(Presentable):
    claim: ApproximateDP
    rewards: str
    entries: tuple[MessageCost, ...]
    totals: tuple[TotalCost, ...]
    trust: str = "local"

    def text(self, spend: PrivacyCost) -> str:
        """The bound that the claim leaves open: delta if it fixes epsilon at 0, and else epsilon."""
        if self.claim.epsilon == 0 and spend != UNLIMITED:
            return f"delta {upper_text(spend.delta, 3)}"
        return upper_text(spend.epsilon, 3)

    def entry_table(self) -> list[list[str]]:
        """A header, then a row for each step and agent with a column for each channel."""
        rows: dict[tuple[int, int], list[str]] = {}
        for entry in self.entries:
            row = rows.setdefault((entry.step, entry.agent), [str(entry.step), str(entry.agent)])
            row.append(self.text(entry.spend))
        return [["step", "agent", *dict.fromkeys(entry.channel for entry in self.entries)], *rows.values()]

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "claim": claim_to_json(self.claim)}

    def _brief(self) -> str:
        return f"{self.claim} an episode, {self.trust} trust, {self.rewards} rewards"

    def __str__(self) -> str:
        totals = [[str(t.episodes), self.text(t.releases), self.text(t.everything)] for t in self.totals]
        bound = f"Epsilon at delta = {self.claim.delta:g}" if self.claim.epsilon else "Delta at epsilon = 0"
        lines = [f"{bound}. A user sends one message an episode."]
        if self.entries:
            lines = [f"{bound} of each message by itself, for the last user:", *_aligned(self.entry_table())]
        lines += ["", "One user's total:", *_aligned([["episodes", "releases", "everything"], *totals])]
        return "\n".join([*lines, *([JOINT_DP] if self.trust == "aggregated" else [])])


def ledger_of(training: Training, episodes: Sequence[int] = EPISODES) -> PrivacyLedger:
    """Work out what the last user of a training run's first seed spends, message by message and in all.

    Args:
        training: A result of `run_training` that added noise.
        episodes: The totals are for a user who takes part in each of these numbers of episodes.

    Returns:
        A ledger, which prints as tables and has `to_json()`. Its `entries` bound each of MA-LDP's messages.
        Its `totals` bound the `releases` to the server, and `everything`, which adds what agents tell each
        other. Each bound has an `epsilon` at the claim's delta, and a `delta` at the claim's epsilon.

    Example:
        >>> from madp_audit.maldp.training import run_training
        >>> training = run_training(Setup(noise="laplace", horizon=2), episodes=10, seeds=1)
        >>> total = ledger_of(training, episodes=[3]).totals[0]
        >>> round(total.releases.epsilon, 6), total.everything.epsilon  # rewards are shared without noise
        (3.0, inf)
    """
    if training.claim is None:
        raise UsageError("a learner without noise, or of your own, has no ledger: nothing is proved for it")
    return build_ledger(training.setup, training.aux[0], training.claim, episodes)


def build_ledger(
    setup: Setup, aux: Aux | Survey, claim: ApproximateDP, episodes: Sequence[int] = EPISODES
) -> PrivacyLedger:
    # A user who comes back may meet the same epoch, whose one draw of noise then covers several episodes.
    if setup.trust == "aggregated":
        # That is the worst case of log-concave noise, as all shipped ones are. Others can lose more apart.
        concave = getattr(setup.noise, "log_concave", True)
        draws = [1 if concave else count for count in episodes]
        spends = [
            _spend(_profile(setup, aux, count).repeated(times), claim)
            for count, times in zip(episodes, draws, strict=True)
        ]
    else:
        one_episode = _profile(setup, aux, 1)
        spends = [_spend(one_episode.repeated(count), claim) for count in episodes]
    # A reward that enters the shared parameters without noise shapes every later release.
    totals = [
        TotalCost(count, spend, UNLIMITED if setup.rewards == "shared" else spend)
        for count, spend in zip(episodes, spends, strict=True)
    ]
    entries = () if isinstance(aux, Survey) else tuple(_entries(aux, claim, setup.rewards))
    return PrivacyLedger(claim, setup.rewards, entries, tuple(totals), setup.trust)


def _profile(setup: Setup, aux: Aux | Survey, episodes: int) -> PrivacyProfile:
    """For any aux: the profile of one draw of noise on the summed statistics of that many episodes."""
    if isinstance(aux, Survey):
        return profile_of(channel_law(aux.channel, aux.width, episodes))
    distance = distance_for_any_aux(aux, setup.calibration)
    return profile_within(
        aux, distance * group_distance(law_of(aux), episodes, aux.scale.size), aux.scale.size
    )


def _entries(aux: Aux, claim: ApproximateDP, rewards: str) -> Iterator[MessageCost]:
    model, terms = aux.model, term_count(aux.model.dim)
    channels = {"matrix": slice(terms - model.dim), "vector": slice(terms - model.dim, terms)}
    if aux.private_rewards:
        channels["reward"] = slice(terms, None)
    extremes = _extremes(aux)
    for step, agent in np.ndindex(model.horizon, model.agents):
        for channel, coordinates in channels.items():
            points = extremes[step][agent, coordinates].T
            distance = pdist(points, "minkowski", p=norm_of(aux)).max(initial=0.0)
            profile = profile_within(aux, float(distance), points.shape[1])
            yield MessageCost(step + 1, agent + 1, channel, _spend(profile, claim))
        if rewards == "shared":
            yield MessageCost(step + 1, agent + 1, "reward", UNLIMITED)


def _extremes(aux: Aux) -> list[Floats]:
    """For each step, (n, C, points): every move's statistics, or two corners of the box around them."""
    model = aux.model
    rewards = np.repeat([[0.0], [1.0]], model.agents, axis=1)
    moves = moves_with_rewards(model, rewards if aux.private_rewards else rewards[:1])
    if len(moves) <= _MAX_PAIRED:
        steps = zip(moves.statistics(aux), model.reachable, strict=True)
        return [statistics[..., reachable[moves.states]] for statistics, reachable in steps]
    low, high = np.full(aux.scale.shape, np.inf), np.full(aux.scale.shape, -np.inf)
    for states, statistics in moves.in_chunks(aux):
        met = model.reachable[:, None, None, states]
        low = np.minimum(low, statistics.min(axis=-1, where=met, initial=np.inf))
        high = np.maximum(high, statistics.max(axis=-1, where=met, initial=-np.inf))
    return list(np.stack([low, high], axis=-1))


def _spend(profile: PrivacyProfile, claim: ApproximateDP) -> PrivacyCost:
    return PrivacyCost(profile.epsilon(claim.delta), profile.delta(claim.epsilon))


def _aligned(rows: Iterable[Sequence[str]]) -> list[str]:
    return [
        "".join(f"{cell:>16}" if column > 1 else f"{cell:>12}" for column, cell in enumerate(row))
        for row in rows
    ]
