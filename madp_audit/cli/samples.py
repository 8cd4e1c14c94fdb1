"""`madp-audit samples`"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from madp_audit.claims import ApproximateDP, require_alpha
from madp_audit.cli import options
from madp_audit.cli.audit_output import run_and_show
from madp_audit.cli.parsing import whole_number
from madp_audit.errors import UsageError
from madp_audit.progress import Progress

if TYPE_CHECKING:
    from madp_audit.verification import AuditResult


def samples(
    file: Annotated[
        Path,
        Argument(
            help="CSV, TSV, JSON (Lines), Parquet, .npy or .npz, also gzipped; - is stdin.",
            show_default=False,
        ),
    ],
    epsilon: Annotated[float, Option(help="The claimed epsilon.", show_default=False)],
    file2: Annotated[Path | None, Argument(help="The other input's log, unless FILE holds both.")] = None,
    delta: Annotated[float, Option(help="The claimed delta.")] = 0.0,
    side: Annotated[str | None, Option(metavar="COL", help="Says which input a row is from.")] = None,
    value: Annotated[list[str] | None, Option(metavar="COL", help="An output. May be repeated.")] = None,
    run: Annotated[str | None, Option(metavar="COL", help="Says which run a row is from.")] = None,
    key: Annotated[
        list[str] | None, Option(metavar="COL", help="The key, if a run has a row for each. May be repeated.")
    ] = None,
    runs: Annotated[
        int | None,
        Option(parser=whole_number, metavar="N", help="Runs on each input, those without a row included."),
    ] = None,
    decimal: Annotated[
        str | None, Option(metavar="point|comma", help="The decimal mark, where the file leaves it open.")
    ] = None,
    two_writers: Annotated[
        bool,
        Option("--two-writers", help="Different code wrote the sides: types, shapes and digits are no leak."),
    ] = False,
    alpha: options.Alpha = 0.05,
    floats: options.Floats = "report",
    out: options.Out = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Test a privacy claim on outputs logged on two neighbours."""
    from madp_audit.sources.logs.files import name_of
    from madp_audit.sources.logs.reader import read_logs
    from madp_audit.sources.logs.roles import Columns, listed
    from madp_audit.verification import audit_samples
    from madp_audit.verification.options import require_floats
    from madp_audit.verification.verdict import Verdict

    claim, alpha, floats = ApproximateDP(epsilon, delta), require_alpha(alpha), require_floats(floats)
    paths = [file] if file2 is None else [file, file2]
    columns = Columns(side=side, run=run, keys=tuple(key or ()), values=tuple(value or ()))

    def audit(progress: Progress) -> "AuditResult":
        with read_logs(paths, columns=columns, runs=runs, decimal=decimal, progress=progress) as logs:
            names = logs.first.name, logs.second.name
            audited = partial(
                audit_samples,
                claim=claim,
                alpha=alpha,
                rng=seed,
                floats=floats,
                names=names,
                two_writers=two_writers,
                progress=progress,
            )
            result = audited(logs.first, logs.second)
            # This second audit can only withhold a pass, so it needs no share of alpha.
            if result.verdict is Verdict.NOT_REFUTED and logs.doubtful:
                wider = audited(*logs.with_doubtful(), floats="fail" if floats == "fail" else "skip")
                if wider.verdict is Verdict.VIOLATED:
                    raise UsageError(
                        f"the claim is broken if {listed(logs.doubtful)} is part of the output, and not "
                        "otherwise; name each output column with --value"
                    )
        notes = (*_one_run_hint([*(path.name for path in paths), *logs.columns]), *result.notes, *logs.notes)
        return replace(result, target=" and ".join(map(name_of, paths)), notes=notes)

    run_and_show(audit, as_json=as_json, out=out)


def _one_run_hint(labels: list[str]) -> list[str]:
    from madp_audit.sources.logs.names import ONE_RUN_HINT, is_about_canaries

    return [f"{label!r} {ONE_RUN_HINT}." for label in labels if is_about_canaries(label)][:1]
