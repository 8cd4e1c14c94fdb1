"""The `madp-audit` program."""

import sys


def main() -> None:
    try:
        from madp_audit.cli import main as cli
    except Exception:
        # Python's own status for a broken installation is 1, which here would mean "violated".
        sys.excepthook(*sys.exc_info())
        sys.exit(2)
    cli.main()


if __name__ == "__main__":
    main()
