"""Auditing code that can be called, and testing a witness again on it."""

import inspect
import math
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from madp_audit.auditing.checkpoint import Checkpoint
from madp_audit.auditing.config import AuditConfig, Budget
from madp_audit.auditing.events import Event, count_hits
from madp_audit.auditing.live import Replay, observe_live
from madp_audit.auditing.pipeline import Selection
from madp_audit.auditing.plan import Trial
from madp_audit.auditing.selection.pilot import Pilot
from madp_audit.documents import require_writable_folder
from madp_audit.errors import UsageError
from madp_audit.neighbours import PerUser
from madp_audit.neighbours.inputs import encode_input
from madp_audit.progress import shown_in_notebooks
from madp_audit.sources import Target
from madp_audit.sources.fingerprints import digest
from madp_audit.verification.conclusion import conclude
from madp_audit.verification.options import Options, require_policy, seed_of
from madp_audit.verification.result import AuditResult
from madp_audit.verification.stored_target import stored_attack, stored_target
from madp_audit.verification.trace_result import TraceResult, TraceWitness, load_witness
from madp_audit.verification.traced import Traced, TraceJob
from madp_audit.verification.verdict import Verdict
from madp_audit.verification.witness import Unstored, Witness

Fields = ParamSpec("Fields")
Result = TypeVar("Result")

# A witness from an early stop was only just significant, so it needs more draws to be so again.
_MORE_DRAWS, _PLENTY, _FEWEST = 8, 1_000_000, 2000
_CALLS_TO_TEST_HARNESS = 16
# Seconds for looking at pairs and for confirming: beside an audit under each policy, and alone.
_TRACE_SECONDS = {"skip": (0.0, 0.0), "report": (1.0, 1.0), "fail": (10.0, 30.0), "alone": (10.0, 30.0)}
# Under "report". It is this count and not the clock that stops a fast target, so a seed repeats its result.
_MOST_PAIRS_REPORTED = 8
_SETTLED_SECONDS, _LEAD_SECONDS, _STEPS_SECONDS = 2.0, 6.0, 120.0
_CERTIFIED = "An audit of the outputs certified a violation."
_TRACE_SHARE = 0.1  # of alpha
# A replay takes these from its witness, or has no use for them.
_NOT_FOR_REPLAY = frozenset({"epsilon", "delta", "pairs", "neighbours", "outputs", "checkpoint"})


def _with_fields_of(
    kind: Callable[Fields, Options],
) -> Callable[[Callable[[Options], Result]], Callable[Fields, Result]]:
    """Let a function of one Options be called, typed and documented with its fields as the arguments."""

    def decorate(function: Callable[[Options], Result]) -> Callable[Fields, Result]:
        @wraps(function, assigned=("__module__", "__name__", "__qualname__", "__doc__"))
        def with_fields(*arguments: Fields.args, **keywords: Fields.kwargs) -> Result:
            return function(kind(*arguments, **keywords))

        signature = inspect.signature(kind).replace(return_annotation=function.__annotations__["return"])
        with_fields.__signature__ = signature  # type: ignore[attr-defined]
        return with_fields

    return decorate


@shown_in_notebooks
@_with_fields_of(Options)
def audit(options: Options) -> AuditResult:
    """Test a privacy claim on what a mechanism really outputs.

    It runs the mechanism on neighbouring inputs, learns an event that tells them apart, and certifies a lower
    bound on epsilon by counting that event on fresh draws.

    Args:
        mechanism: A function of one input that returns one draw, of any type. If it has parameters named
            `rng`, `size` or `aux`, it is given a numpy Generator, a number of draws to return along axis 0,
            or `aux`. Also "file.py:function", "module:function", a built-in's name, or a Command.
        epsilon: The claimed epsilon.
        delta: The claimed delta.
        claim: Instead of those two: an ApproximateDP, GaussianDP or ZeroConcentratedDP, or a DpEvent.
        pairs: Neighbouring inputs, as a list of pairs. Each is tried in both directions.
        neighbours: A relation such as AddRemove or Local, in which to search for pairs.
        outputs: Every possible output. With finite neighbours, the draws then bound epsilon from above too.
        declared: The Mechanism whose law the code claims to follow, or a list of the steps that it composes,
            such as NoisyVector and ThresholdedKeys. It is tested, and can prove the claim.
        attack: Your own function from one output to a number or several, or its "file.py:function". It
            joins the built-in attacks. Use it where you know how to decode an output, as behind a hash.
        aux: Passed to a mechanism that takes `aux`.
        samples: The most draws on any one input. The default is 100,000, or no limit with a `budget`.
        budget: About how long to draw, in seconds or as text such as "30s". Loading the code does not count.
        alpha: The chance that anything which the result concludes from the draws is wrong.
        rng: A seed or a numpy Generator. The result records the seed.
        floats: What a leak through the bits of floats does: "report" it, "fail" the claim, or "skip" it.
        trace: What a trace of the noise does, which takes a few more calls: "report" its spend, "fail" the
            claim if that is too much, or "skip" it.
        early_stop: Whether to stop at a clear violation, rather than go on to the highest lower bound.
        workers: How many processes draw. By default more are started when that pays.
        scheduler: The address of a Dask scheduler to draw on.
        python: Another interpreter to run the mechanism in. It does not need this toolkit.
        timeout: The most seconds that one call may take. The default is 60.
        isolate: Whether to draw in a child process in any case, so that a crash is survived.
        checkpoint: A file in which a long audit keeps its state, and from which it resumes.
        progress: A function that is called with updates.

    Returns:
        The verdict, both bounds, and the witness.

    Raises:
        UsageError: An argument is wrong.
        TargetError: The mechanism could not be run.
        Interrupted: Ctrl-C was pressed. It holds the result so far.

    Example:
        >>> def noisy_sum(values, rng):
        ...     return sum(values) + rng.laplace(scale=0.3)
        >>> print(audit(noisy_sum, epsilon=1.0, pairs=[([0, 1], [0])], rng=0).verdict)
        violated
    """
    return run_audit(options)


def run_audit(options: Options) -> AuditResult:
    target, subject = options.target()
    config, seed = options.config(target), seed_of(options.rng)
    saved = (
        None
        if options.checkpoint is None
        else _checkpoint(Path(options.checkpoint), target, config, options.rng)
    )
    if saved and saved.seed is not None:
        seed = saved.seed
    policy, alpha = require_policy("trace", options.trace), config.alpha
    climb = policy == "fail" or bool(config.steps)
    job = TraceJob(target, subject, config, seed, _trace_seconds(config, policy), climb, options.progress)
    traced = None
    if policy == "fail" or config.steps:
        config = replace(config, alpha=alpha * (1 - _TRACE_SHARE))
        traced = replace(job, config=replace(config, alpha=alpha * _TRACE_SHARE)).beside_audit(
            options.isolate
        )
        config = _after_trace(config, traced, options) if traced else config
    seen = observe_live(options.setup(target, (seed, 0)), config, saved)
    seen.config = replace(seen.config, alpha=alpha)
    if policy == "report" and not (seen.interrupted or config.steps):
        pairs = [finding.pair for finding in seen.findings[:1] if len(config.pairs) > 1] + config.pairs
        first = replace(config, pairs=pairs[:_MOST_PAIRS_REPORTED], pairs_given=False)
        try:
            traced = replace(job, config=first).beside_audit(options.isolate)
        except KeyboardInterrupt:
            seen.interrupted = True
    return conclude(seen, subject, seed, traced and replace(traced, decides=policy == "fail"))


def _trace_seconds(config: AuditConfig, policy: str) -> tuple[float, float]:
    """How long a trace beside an audit may look at pairs, and confirm."""
    if config.steps:  # which are proved only if every pair is traced
        return (min(_STEPS_SECONDS, config.budget.seconds),) * 2
    looking, confirming = _TRACE_SECONDS[policy]
    return min(looking, config.budget.seconds / 4), min(confirming, config.budget.seconds / 2)


def _after_trace(config: AuditConfig, traced: Traced, options: Options) -> AuditConfig:
    """The audit starts on the pairs that the trace suspects, and is short if the claim has failed already."""
    settled = (traced.result.verdict is Verdict.OVERSPENT or traced.departure) and config.early_stop
    budget = Budget(
        config.budget.samples, min(config.budget.seconds, _SETTLED_SECONDS if settled else math.inf)
    )
    # A checkpoint knows its pairs by their number.
    new = [pair for pair in traced.suspects if config.neighbours and not options.checkpoint]
    return replace(config, pairs=[*new, *config.pairs], aims=traced.aims, budget=budget)


@shown_in_notebooks
@_with_fields_of(Options)
def trace(options: Options) -> TraceResult:
    """Read a program's privacy loss from the noise that a few runs add, line by line.

    It records a run on one input, hands the same noisy values to a run on the other, and composes how far
    their inputs moved. The code needs no change. A sign of a leak past the noise is handed to an audit.

    Args:
        mechanism: As for `audit`, but no Command.
        epsilon: The claimed epsilon.
        delta: The claimed delta.
        claim: Instead of those two, as for `audit`.
        pairs: Neighbouring inputs, as a list of pairs.
        neighbours: A relation, in which to climb towards the pair that spends most.
        aux: Passed to a mechanism that takes `aux`.
        budget: About how long each step may take: the search, the confirmation, and the audit of a lead.
        alpha: The chance of a false `overspent` or `violated`.
        rng: A seed or a numpy Generator.
        python: Another interpreter to run the mechanism in. It needs numpy, and not this toolkit.
        timeout: The most seconds that one call may take.
        isolate: Whether to run in a child process, so that a crash is survived.
        progress: A function that is called with updates.
        samples: For the audit of a lead, like the next seven.
        outputs: As for `audit`.
        declared: As for `audit`.
        attack: As for `audit`.
        floats: As for `audit`.
        early_stop: As for `audit`.
        workers: As for `audit`.
        scheduler: As for `audit`.
        checkpoint: Not used, as a trace is short.
        trace: Not used.

    Returns:
        The verdict, the spend, and its ledger.

    Raises:
        UsageError: An argument is wrong.
        TargetError: The mechanism could not be run.

    Example:
        >>> def total(values, rng):
        ...     return sum(min(value, 6) for value in values) + rng.laplace(scale=2.0)
        >>> found = trace(total, epsilon=1.0, pairs=[([1, 9], [1])], rng=0)
        >>> print(found.verdict, found.epsilon_spent)
        overspent 3.0
        >>> found.cause.partition(" moves ")[2]
        'by 6 and its noise pays for 2.'
    """
    return run_trace(options)


def run_trace(options: Options) -> TraceResult:
    target, subject = options.target()
    config, seed = options.config(target), seed_of(options.rng)
    half = replace(config, alpha=config.alpha / 2, declared=None, steps=())
    looking, confirming = (
        _TRACE_SECONDS["alone"] if config.neighbours else (math.inf, _TRACE_SECONDS["alone"][1])
    )
    seconds = (config.budget.seconds,) * 2 if config.budget.timed else (looking, confirming)
    traced = TraceJob(target, subject, half, seed, seconds, True, options.progress).run(options.isolate)
    result = replace(traced.result, alpha=config.alpha)
    if result.verdict is Verdict.OVERSPENT or not traced.suspects:
        return result
    limited = options.samples is not None or config.budget.timed
    budget = Budget(config.budget.samples, config.budget.seconds if limited else _LEAD_SECONDS)
    aimed = replace(
        half, pairs=list(traced.suspects), neighbours=None, outputs=None, aims=traced.aims, budget=budget
    )
    audited = conclude(observe_live(options.setup(target, (seed, 0)), aimed), subject, seed)
    if audited.verdict is Verdict.VIOLATED:
        pair = audited.witness.pair if audited.witness else result.pair
        result = replace(result, cause=(result.cause or "").replace("Audit the outputs.", _CERTIFIED))
        return replace(result, verdict=audited.verdict, audit=audited, witness=audited.witness, pair=pair)
    note = f"An audit of {audited.draws:,} draws an input, aimed at this, did not certify a violation."
    return replace(result, audit=audited, notes=(*result.notes, note))


def _checkpoint(path: Path, target: Target, config: AuditConfig, rng: Any) -> Checkpoint:
    require_writable_folder(path.parent)
    declarations = [repr(config.neighbours), encode_input(config.outputs), repr(config.declared)]
    settings = {
        "target": target.fingerprint(),
        "claim": repr(config.claim),
        "inputs": digest([encode_input(config.pairs), *declarations], []),
        "budget": repr((config.budget.samples, config.budget.seconds)),
        "alpha": repr(config.alpha),
        "options": repr((config.floats, config.early_stop)),
        "seed": repr(rng) if isinstance(rng, int) else "any",
    }
    if attack := target.settings.attack:
        settings["target"] = digest([settings["target"], attack.fingerprint()], [])
    relation = config.neighbours
    if not (isinstance(relation, PerUser) and relation.base is None):
        return Checkpoint(path, settings)
    pairs = config.pairs[: -len(relation.pairs())] + relation.plain_pairs()
    return Checkpoint(path, settings, {"inputs": digest([encode_input(pairs), *declarations], [])})


@shown_in_notebooks
def replay(
    witness: Witness | TraceWitness | str | os.PathLike[str], mechanism: Any = None, **options: Any
) -> Any:
    """Count a witness's event again on fresh draws, for example to check a fix.

    Args:
        witness: A Witness, or the path of a saved one.
        mechanism: The code to test. The default is the witness's own target, if that is a built-in or a
            function that a file under the current folder defines with `def`.
        **options: As for `audit`: `claim`, `declared`, `attack`, `aux`, `samples`, `budget`, `alpha`, `rng`,
            `floats`, `early_stop`, `workers`, `scheduler`, `python`, `timeout`, `isolate` and `progress`.
            The claim, attack, aux and floats default to the witness's, and `samples` to a few times its own.

    Returns:
        A result about this one event, so `not_refuted` says only that this leak is gone. For the witness
        of a trace, it is the result of tracing that pair again.

    Example:
        >>> from madp_audit import audit
        >>> found = audit(lambda x, rng: x + rng.laplace(scale=0.3), epsilon=1.0, pairs=[(0, 1)], rng=0)
        >>> print(replay(found.witness, lambda x, rng: x + rng.laplace(scale=1.5), rng=0).verdict)
        not_refuted
    """
    if unexpected := sorted(_NOT_FOR_REPLAY & options.keys()):
        raise TypeError(f"replay() got an unexpected keyword argument {unexpected[0]!r}")
    folder = Path() if isinstance(witness, Witness | TraceWitness) else Path(witness).parent
    found = witness if isinstance(witness, Witness | TraceWitness) else load_witness(witness)
    own = {"claim": found.claim, "aux": found.aux, "floats": getattr(found, "floats", "report")}
    given = Options(mechanism, **own | {name: value for name, value in options.items() if value is not None})
    if isinstance(given.aux, Unstored):
        raise UsageError("the witness could not store its aux, so give it again")
    if mechanism is None:
        given = replace(given, mechanism=stored_target(found, folder, given.python))
    if isinstance(found, TraceWitness):
        _require_stored(found.pair)
        return run_trace(replace(given, pairs=[found.pair]))
    if found.needs_attack and given.attack is None:
        given = replace(given, attack=stored_attack(found, folder))
    return run_replay(found, given)


def _require_stored(pair: tuple[Any, Any]) -> None:
    if any(isinstance(x, Unstored) for x in pair):
        raise UsageError(
            "the witness holds an input that cannot be rebuilt from JSON, so it cannot be replayed"
        )


def run_replay(witness: Witness, options: Options) -> AuditResult:
    """Replay against the options' claim and mechanism, whatever the witness names."""
    _require_stored(witness.pair)
    if witness.needs_attack and options.attack is None:
        raise UsageError("the witness's event is about the user's own attack, and none is given")
    if options.samples is None and options.budget is None:
        draws = witness.evidence.draws
        options = replace(options, samples=max(min(_MORE_DRAWS * draws, _PLENTY), draws, _FEWEST))
    pair = witness.pair[::-1] if witness.swapped else witness.pair
    target, subject = options.target()
    config, seed = (
        replace(options, pairs=[pair], neighbours=None, outputs=None).config(target),
        seed_of(options.rng),
    )
    first = witness.first_draws
    again = Replay(
        partial(_selection, witness), None if first and isinstance(first.input, Unstored) else first
    )
    return conclude(observe_live(options.setup(target, (seed, 1)), config, replay=again), subject, seed)


def _selection(witness: Witness, pilot: Pilot, config: AuditConfig) -> Selection:
    event = witness.event(config.declared)
    _require_working_harness(witness, event, pilot, config)
    return Selection(
        config.pairs[0], (Trial(event, witness.swapped, witness.on_bits, 1.0, witness.evidence.weight),)
    )


def _require_working_harness(witness: Witness, event: Event, pilot: Pilot, config: AuditConfig) -> None:
    """Code that raises on every call is broken, unless the witness's leak is in what it raises."""
    pair, samples, counts = config.pairs[0], config.budget.samples, witness.evidence
    pilot.grow([pair], max(min(_CALLS_TO_TEST_HARNESS, samples // 10), 1))
    if not pilot.all_raised:
        return
    # Enough calls for the event to show, if it is still there.
    pilot.grow([pair], min(_CALLS_TO_TEST_HARNESS * counts.draws // (counts.hits + 1), samples // 4))
    hits = sum(int(count_hits([event], side)[0]) for side in pilot.outcomes(pair))
    if hits in (0, sum(map(len, pilot.outcomes(pair)))):
        pilot.require_some_output()
