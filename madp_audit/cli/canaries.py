"""`madp-audit canaries`"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from madp_audit.claims import ApproximateDP, GaussianDP, require_alpha
from madp_audit.cli import options
from madp_audit.cli.accounting import Rate, Sampling
from madp_audit.cli.output import command_line, save_then_show, say, say_json
from madp_audit.cli.parsing import whole_number
from madp_audit.errors import UsageError


def canaries(
    file: Annotated[
        Path, Argument(help="A row for each canary, in any format that `samples` reads.", show_default=False)
    ],
    file2: Annotated[
        Path | None, Argument(help="The other canaries' scores, if FILE holds the members'; or the scores.")
    ] = None,
    epsilon: Annotated[float | None, Option(help="The claimed epsilon.")] = None,
    delta: Annotated[float, Option(help="The claimed delta. With only a curve, 1e-5 unless given.")] = 0.0,
    member: Annotated[str | None, Option(metavar="COL", help="Says whether a canary was included.")] = None,
    score: Annotated[str | None, Option(metavar="COL", help="The score, of either sign.")] = None,
    mu: Annotated[float | None, Option(help="Test the curve of mu-Gaussian DP.")] = None,
    noise_multiplier: Annotated[
        float | None,
        Option(metavar="S", help="Test the curve of DP-SGD with this noise over the clipping norm."),
    ] = None,
    times: Annotated[
        int | None, Option(parser=whole_number, metavar="K", help="The steps of that training.")
    ] = None,
    sampling: Sampling = None,
    rate: Rate = None,
    estimate: Annotated[
        bool, Option("--estimate", help="Add an epsilon that assumes independence and a Gaussian curve.")
    ] = False,
    decimal: Annotated[
        str | None, Option(metavar="point|comma", help="The decimal mark, where the file leaves it open.")
    ] = None,
    alpha: options.Alpha = 0.05,
    out: options.Out = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Test a privacy claim on the canaries of one training run."""
    from madp_audit.sources.logs.canaries import read_canaries
    from madp_audit.sources.logs.files import name_of
    from madp_audit.verification.canaries import audit_canaries

    curve = _curve(mu, noise_multiplier, times, sampling, rate)
    if epsilon is None and curve is None:
        raise UsageError("give the claim: --epsilon, or a curve with --mu or --noise-multiplier")
    ApproximateDP(epsilon or 0.0, delta)
    require_alpha(alpha)
    if out:
        from madp_audit.reporting.folder import require_report_folder

        require_report_folder(out)
    paths = [file] if file2 is None else [file, file2]
    read = read_canaries(paths, member=member, score=score, decimal=decimal)
    result = audit_canaries(
        read.member,
        read.scores,
        epsilon=epsilon,
        delta=delta,
        claim=curve,
        alpha=alpha,
        rng=seed,
        estimate=estimate,
    )
    result = replace(result, target=" and ".join(map(name_of, paths)), notes=(*result.notes, *read.notes))

    def write_page(folder: Path) -> str:
        from madp_audit.reporting.canary_report import write_canary_report

        return f"Open {write_canary_report(folder, result, command=command_line())}"

    save_then_show(
        [partial(write_page, out)] if out else [],
        lambda remarks: say_json(result.to_json()) if as_json else say("\n".join([str(result), *remarks])),
    )
    raise typer.Exit(result.verdict.exit_code)


def _curve(
    mu: float | None, multiplier: float | None, times: int | None, sampling: str | None, rate: float | None
) -> Any:
    from madp_audit.accounting import account
    from madp_audit.mechanisms import Gaussian

    if multiplier is None:
        if (times, sampling, rate) != (None, None, None):
            raise UsageError(
                "--times, --sampling and --rate describe a training, and need --noise-multiplier"
            )
        return None if mu is None else GaussianDP(mu)
    if mu is not None:
        raise UsageError("give one curve: --mu or --noise-multiplier")
    if times is None or sampling is None:
        raise UsageError("--noise-multiplier needs --times and --sampling; for full batches, add --rate 1")
    return account(Gaussian(multiplier), 1.0, times=times, sampling=sampling, rate=rate)
