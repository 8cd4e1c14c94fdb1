"""Everything that a check reads. It is all read first, so that a bad file fails before any long work."""

import hashlib
import re
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from madp_audit.documents import require_writable_folder, to_text, write_atomically
from madp_audit.errors import MadpAuditError, UsageError
from madp_audit.regression.baseline import Entry, read_baseline
from madp_audit.regression.claim_settings import ClaimSettings
from madp_audit.regression.config import Config, find_config, read_config
from madp_audit.verification import Witness
from madp_audit.verification.options import outputs_of, pairs_of
from madp_audit.verification.trace_result import TraceWitness, load_witness


@dataclass(frozen=True)
class WitnessFolder:
    path: Path
    saved: dict[Path, Witness | TraceWitness]

    @classmethod
    def load(cls, root: Path, claim_name: str) -> "WitnessFolder":
        path = root / _folder_name(claim_name)
        return cls(path, {file: load_witness(file) for file in sorted(path.glob("*.json"))})

    def add(self, witness: Witness | TraceWitness, *, private: bool = False) -> Path:
        """Save it under a name from its pair and event, so only once. Git ignores a `private` one."""
        document = witness.to_json()
        file = self.path / f"{_digest(to_text([document['pair'], document.get('event')]))}.json"
        if file not in self.saved:
            require_writable_folder(self.path)
            if private:
                write_atomically(self.path / ".gitignore", "# These hold rows of the base table.\n*.json\n")
            witness.save(file)
        return file


def _folder_name(claim_name: str) -> str:
    """Safe on every file system, and different for different names even where case is ignored."""
    safe = re.sub(r"[^a-z0-9_-]+", "-", claim_name.lower()).strip("-")[:60]
    return safe if safe == claim_name else f"{safe}-{_digest(claim_name)}".lstrip("-")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Project:
    path: Path
    config: Config
    baseline_path: Path
    baseline: dict[str, Entry]
    witnesses: dict[str, WitnessFolder]

    @classmethod
    def load(cls, given: Path | None = None) -> "Project":
        path = find_config(given)
        config = read_config(path)
        for name, settings in config.claims.items():
            _require_runnable(path, name, settings)
        baseline = path.parent / config.baseline
        witnesses = {name: WitnessFolder.load(path.parent / config.witnesses, name) for name in config.claims}
        return cls(path, config, baseline, read_baseline(baseline), witnesses)


def _require_runnable(path: Path, name: str, settings: ClaimSettings) -> None:
    """As far as that can be told without running the target."""
    try:
        with chdir(path.parent):
            settings.options.target()
        pairs_of(settings.input_pairs, settings.relation)
        outputs_of(settings.output_values, settings.relation)
    except MadpAuditError as error:
        raise UsageError(f"{path}: in [claims.{name}], {error}") from error
