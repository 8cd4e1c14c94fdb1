"""Auditing code that can be called, and testing a witness again on it."""

import inspect
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import Any, ParamSpec

from madp_audit.auditing.checkpoint import Checkpoint
from madp_audit.auditing.config import AuditConfig
from madp_audit.auditing.events import Event, count_hits
from madp_audit.auditing.live import Replay, observe_live
from madp_audit.auditing.pipeline import Selection
from madp_audit.auditing.plan import Trial
from madp_audit.auditing.selection.pilot import Pilot
from madp_audit.documents import require_writable_folder
from madp_audit.errors import UsageError
from madp_audit.neighbours.inputs import encode_input
from madp_audit.sources import Target
from madp_audit.sources.fingerprints import digest
from madp_audit.verification.conclusion import conclude
from madp_audit.verification.options import Options, seed_of
from madp_audit.verification.result import AuditResult
from madp_audit.verification.stored_target import stored_attack, stored_target
from madp_audit.verification.witness import Unstored, Witness

Fields = ParamSpec("Fields")

# A witness from an early stop was only just significant, so it needs more draws to be so again.
_MORE_DRAWS, _PLENTY, _FEWEST = 8, 1_000_000, 2000
_CALLS_TO_TEST_HARNESS = 16
# A replay takes these from its witness, or has no use for them.
_NOT_FOR_REPLAY = frozenset({"epsilon", "delta", "pairs", "neighbours", "outputs", "checkpoint"})


def _with_fields_of(
    kind: Callable[Fields, Options],
) -> Callable[[Callable[[Options], AuditResult]], Callable[Fields, AuditResult]]:
    """Let a function of one Options be called, typed and documented with its fields as the arguments."""

    def decorate(function: Callable[[Options], AuditResult]) -> Callable[Fields, AuditResult]:
        @wraps(function, assigned=("__module__", "__name__", "__qualname__", "__doc__"))
        def with_fields(*arguments: Fields.args, **keywords: Fields.kwargs) -> AuditResult:
            return function(kind(*arguments, **keywords))

        with_fields.__signature__ = inspect.signature(kind).replace(return_annotation=AuditResult)  # type: ignore[attr-defined]
        return with_fields

    return decorate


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
        outputs: Every possible output. With Local over a list, the draws then bound epsilon from above too.
        declared: The Mechanism whose law the code claims to follow. It is tested, and can prove the claim.
        attack: Your own function from one output to a number or several, or its "file.py:function". It
            joins the built-in attacks. Use it where you know how to decode an output, as behind a hash.
        aux: Passed to a mechanism that takes `aux`.
        samples: The most draws on any one input. The default is 100,000, or no limit with a `budget`.
        budget: About how long to draw, in seconds or as text such as "30s". Loading the code does not count.
        alpha: The chance that anything which the result concludes from the draws is wrong.
        rng: A seed or a numpy Generator. The result records the seed.
        floats: What a leak through the bits of floats does: "report" it, "fail" the claim, or "skip" it.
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
    return conclude(observe_live(options.setup(target, (seed, 0)), config, saved), subject, seed)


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
    return Checkpoint(path, settings)


def replay(witness: Witness | str | os.PathLike[str], mechanism: Any = None, **options: Any) -> AuditResult:
    """Count a witness's event again on fresh draws, for example to check a fix.

    Args:
        witness: A Witness, or the path of a saved one.
        mechanism: The code to test. The default is the witness's own target, if that is a built-in or a
            function that a file under the current folder defines with `def`.
        **options: As for `audit`: `claim`, `declared`, `attack`, `aux`, `samples`, `budget`, `alpha`, `rng`,
            `floats`, `early_stop`, `workers`, `scheduler`, `python`, `timeout`, `isolate` and `progress`.
            The claim, attack, aux and floats default to the witness's, and `samples` to a few times its own.

    Returns:
        A result about this one event, so `not_refuted` says only that this leak is gone.

    Example:
        >>> from madp_audit import audit
        >>> found = audit(lambda x, rng: x + rng.laplace(scale=0.3), epsilon=1.0, pairs=[(0, 1)], rng=0)
        >>> print(replay(found.witness, lambda x, rng: x + rng.laplace(scale=1.5), rng=0).verdict)
        not_refuted
    """
    if unexpected := sorted(_NOT_FOR_REPLAY & options.keys()):
        raise TypeError(f"replay() got an unexpected keyword argument {unexpected[0]!r}")
    folder = Path() if isinstance(witness, Witness) else Path(witness).parent
    found = witness if isinstance(witness, Witness) else Witness.load(witness)
    own = {"claim": found.claim, "aux": found.aux, "floats": found.floats}
    given = Options(mechanism, **own | {name: value for name, value in options.items() if value is not None})
    if isinstance(given.aux, Unstored):
        raise UsageError("the witness could not store its aux, so give it again")
    if mechanism is None:
        given = replace(given, mechanism=stored_target(found, folder, given.python))
    if found.needs_attack and given.attack is None:
        given = replace(given, attack=stored_attack(found, folder))
    return run_replay(found, given)


def run_replay(witness: Witness, options: Options) -> AuditResult:
    """Replay against the options' claim and mechanism, whatever the witness names."""
    if any(isinstance(x, Unstored) for x in witness.pair):
        raise UsageError(
            "the witness holds an input that cannot be rebuilt from JSON, so it cannot be replayed"
        )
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
