"""Rewrite the second column of docs/api.md from the docstrings of the names in its first."""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

PAGE = Path(__file__).resolve().parent.parent / "docs" / "api.md"


def rewritten(text):
    head, *sections = text.split("\n## ")
    return "\n## ".join([head, *map(_section, sections)])


def _section(text):
    def row(match):
        public = resolve_name(":".join(f"{text.split('`')[1]}.{match[1]}".rsplit(".", 1)))
        summary = re.split(r"(?<=\.) (?=[A-Z])", inspect.getdoc(public).splitlines()[0])[0]
        summary = summary.removesuffix(".").replace("|", "\\|")
        return f"| `{match[1]}` | {summary} |"

    return re.sub(r"^\| `([\w.]+)` \|.*", row, text, flags=re.MULTILINE)


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text()))
