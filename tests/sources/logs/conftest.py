import pytest

from madp_audit.sources.logs.reader import read_logs
from madp_audit.sources.logs.roles import Columns


@pytest.fixture
def read(tmp_path):
    """Reads one or two logs, each a path or a file's content, into (first side, second side, notes)."""

    def saved(number, content, suffix):
        if not isinstance(content, str | bytes):
            return content
        path = tmp_path / f"log{number}{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(*contents, suffix=".csv", runs=None, decimal=None, **columns):
        paths = [saved(number, content, suffix) for number, content in enumerate(contents)]
        with read_logs(paths, columns=Columns(**columns), runs=runs, decimal=decimal) as logs:
            return list(logs.first), list(logs.second), "\n".join(logs.notes)

    return read
