"""`madp-audit check` and `madp-audit init`"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from madp_audit.cli import options
from madp_audit.cli.output import command_line, progress_bar, save_then_show, say, say_json
from madp_audit.documents import require_regular_file, require_writable_folder, write_atomically
from madp_audit.errors import UsageError

if TYPE_CHECKING:
    from madp_audit.regression.project import Project


def check(
    config: Annotated[
        Path | None, Argument(help="Default: privacy.toml, or [tool.madp-audit] in pyproject.toml.")
    ] = None,
    update_baseline: Annotated[
        bool, Option("--update-baseline", help="Accept the changes. A violation is never accepted.")
    ] = False,
    claim: Annotated[
        list[str] | None, Option(metavar="NAME", help="Check only this. May be repeated.")
    ] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML here.")] = None,
    markdown: Annotated[
        Path | None, Option(metavar="FILE", help="Write a pull request's summary here.")
    ] = None,
    out: options.Out = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Check a project's claims, saved witnesses and baseline."""
    from madp_audit.regression.checking import run_check
    from madp_audit.regression.project import Project
    from madp_audit.reporting.check_report import check_junit, check_markdown, check_text, write_check_report
    from madp_audit.reporting.folder import require_report_folder

    project = Project.load(config)
    files = [(path, render) for path, render in ((junit, check_junit), (markdown, check_markdown)) if path]
    for path, _ in files:
        _require_output_file(path, project)
    if out:
        require_report_folder(out)
    with progress_bar() as progress:
        result = run_check(
            project,
            only=claim or (),
            update=update_baseline,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )

    def write_page(folder: Path) -> None:
        write_check_report(folder, result, command_line())

    saves = [partial(write_atomically, path, render(result)) for path, render in files]
    save_then_show(
        [*saves, partial(write_page, out)] if out else saves,
        lambda _: say_json(result.to_json()) if as_json else say(check_text(result)),
    )
    raise Exit(result.exit_code)


def _require_output_file(path: Path, project: "Project") -> None:
    if path.resolve() in (project.path.resolve(), project.baseline_path.resolve()):
        raise UsageError(f"{path} is an input of the check, and will not be overwritten")
    require_regular_file(path)
    require_writable_folder(path.parent)


def init(
    folder: Annotated[Path, Argument(help="Where to write it.")] = Path(),
    as_json: options.Json = False,
) -> None:
    """Write a starter privacy.toml."""
    from madp_audit.regression.config import write_starter

    path = write_starter(folder)
    if as_json:
        say_json({"path": str(path)})
    else:
        say(f"Wrote {path}. Put your claims in it, then run: madp-audit check --update-baseline")
