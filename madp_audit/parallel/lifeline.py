"""Child processes that cannot outlive this one, even if it is killed outright."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

_KILL = getattr(signal, "SIGKILL", signal.SIGTERM)

# A process of its own, because a thread cannot run while hung native code holds the interpreter lock.
_GUARD = f"""
import os, sys
sys.stdin.read()
for name in "killpg", "kill":
    try:
        getattr(os, name)(int(sys.argv[1]), {int(_KILL)})
    except (AttributeError, OSError):
        pass
"""


class Lifeline:
    """Kills the process `pid`, and the group that it leads, when this process ends."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _GUARD, str(pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def cut(self) -> None:
        """Kill the group now, once. The caller still ends and reaps the process itself."""
        if self._guard.returncode is not None:
            return
        if hasattr(os, "killpg"):
            with suppress(OSError):
                os.killpg(self._pid, _KILL)
        self._guard.kill()
        self._guard.communicate()


def describe_exit(status: int | None) -> str:
    if status is None:
        return "stopped answering"
    if status >= 0:
        return f"exited with status {status}"
    names = {number.value: number.name for number in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}"
