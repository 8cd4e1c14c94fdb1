"""The answer of a trace, and the witness by which it is repeated."""

import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from madp_audit.auditing.statistics.evidence import reference_point
from madp_audit.claims import Claim, claim_from_json, claim_to_json
from madp_audit.documents import plain, to_text, write_atomically
from madp_audit.errors import UsageError
from madp_audit.presentation import Presentable
from madp_audit.text import aligned, exact_text, shortened, upper_text
from madp_audit.verification.pair_text import difference, pair_text, shown
from madp_audit.verification.spend_ledger import Lead, Site
from madp_audit.verification.verdict import Verdict
from madp_audit.verification.witness import (
    NEWEST_VERSION,
    Replayable,
    Witness,
    decoded,
    encoded,
    read_witness,
    require_replaceable,
)

if TYPE_CHECKING:
    from madp_audit.accounting import PrivacyProfile
    from madp_audit.verification.result import AuditResult

FORMAT_VERSION = 1
_MOST_LINES_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class TraceWitness(Replayable):
    """The pair on which a trace found too much spent. `replay` traces that pair again.

    Attributes:
        pair: The two inputs.
        description: The cause, in a sentence.
        epsilon_spent: What was spent, at the claim's delta.
        claim: What was claimed.
        target: A name under which the traced code can be found again, if it has one.
        python: The interpreter that ran it, if that was another one.
        aux: The trace's `aux`.
    """

    pair: tuple[Any, Any]
    description: str
    epsilon_spent: float
    claim: Claim
    target: str | None = None
    python: str | None = None
    aux: Any = field(default=None, repr=False)
    folder: Path = field(default_factory=Path.cwd, repr=False, kw_only=True)

    @property
    def refutes_claim(self) -> bool:
        """Always true: a trace has a witness only of a claim that fails."""
        return True

    def __str__(self) -> str:
        if text := difference(self.pair):
            return f"{text}\n{self.description}"
        return f"{self.description}\n  on {shown(self.pair[0])}\n  and {shown(self.pair[1])}"

    def to_json(self) -> dict[str, Any]:
        """The witness as a JSON document."""
        document = {
            "kind": "witness",
            "format_version": NEWEST_VERSION,
            "way": "trace",
            "target": self.target,
        }
        document |= {
            "python": self.python,
            "claim": claim_to_json(self.claim),
            "description": self.description,
        }
        document |= {"epsilon_spent": self.epsilon_spent, "pair": list(map(encoded, self.pair))}
        return plain(document | {"aux": encoded(self.aux)})

    @classmethod
    def from_json(cls, document: Any, name: str = "the witness") -> "TraceWitness":
        """Read the JSON `document` of a trace's witness. An error calls it `name`."""
        try:
            first, second = map(decoded, document["pair"])
            target, python = document["target"], document["python"]
            if not (isinstance(target, str | None) and isinstance(python, str | None)):
                raise ValueError("its target is not valid")
            spent, claim = float(document["epsilon_spent"]), claim_from_json(document["claim"])
            return cls(
                (first, second),
                str(document["description"]),
                spent,
                claim,
                target,
                python,
                decoded(document["aux"]),
            )
        except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise UsageError(f"{name} cannot be used: {cause}") from error

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the witness to `path`. Only another witness or an empty file is overwritten."""
        require_replaceable(Path(path))
        write_atomically(Path(path), to_text(self.to_json()))


def load_witness(path: str | os.PathLike[str]) -> "Witness | TraceWitness":
    """Read the witness of an audit or of a trace. Nothing in it is run."""
    document = read_witness(Path(path))
    kind = TraceWitness if document.get("way") == "trace" else Witness
    return kind.from_json(document, f"the witness {path}")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class TraceResult(Presentable):
    """What a trace found: what the program's noise pays for, line by line.

    Attributes:
        verdict: `overspent`; `violated` if an audit certified a lead; `inconclusive`; or `not_refuted`.
        claim: What was claimed.
        target: The name of the traced code.
        epsilon_spent: The epsilon at `delta` on the pair that spends most. None if it cannot be told.
        cause: Why the verdict is not `not_refuted`, in a sentence that names the place.
        sites: Each addition of noise on that pair, with `file`, `line`, `law`, `scale`, `shift` and `share`.
        lines: The same, with the sites of one line together.
        leads: Signs of a leak that goes past the noise, each with `kind`, `text`, `file` and `line`.
        pair: The pair that spends most, or that gave the lead.
        sampling: How records are sampled, if that was accounted.
        witness: For `overspent` and `violated`, what `replay` tests again.
        audit: The audit of the leads, if there was one.
        notes: What else to know.
        pairs_tried: How many pairs were traced.
        runs: How often the program ran under the trace.
        alpha: The chance of a false `overspent` or `violated`.
        seed: The `rng` that repeats this trace, if the program takes `rng`.
        profile: The accountant's curve for that pair.

    Example:
        >>> from madp_audit import trace
        >>> found = trace(lambda x, rng: x + rng.laplace(scale=2.0), epsilon=1.0, pairs=[(0, 6)])
        >>> print(found.verdict, found.epsilon_spent, found.sites[0].shift)
        overspent 3.0 6.0
    """

    verdict: Verdict
    claim: Claim
    target: str
    epsilon_spent: float | None = None
    cause: str | None = None
    sites: tuple[Site, ...] = field(default=(), repr=False)
    lines: tuple[Site, ...] = ()
    leads: tuple[Lead, ...] = ()
    pair: tuple[Any, Any] | None = field(default=None, repr=False)
    sampling: str | None = None
    witness: "Witness | TraceWitness | None" = field(default=None, repr=False)
    audit: "AuditResult | None" = field(default=None, repr=False)
    notes: tuple[str, ...] = ()
    pairs_tried: int = 0
    runs: int = 0
    alpha: float
    seed: int
    profile: "PrivacyProfile | None" = field(default=None, repr=False)

    @property
    def epsilon(self) -> float:
        """The claimed epsilon; for a claim of another kind, the one that it implies at `delta`."""
        return reference_point(self.claim).epsilon

    @property
    def delta(self) -> float:
        """The claimed delta; for a claim of another kind, the one at which the spend is given."""
        return reference_point(self.claim).delta

    def to_json(self, *, sites: bool = True) -> dict[str, Any]:
        """The result as a JSON document, without `profile`, and with `sites` if they are wanted."""
        document = {"kind": "trace", "format_version": FORMAT_VERSION, "verdict": str(self.verdict)}
        document |= {"epsilon": self.epsilon, "delta": self.delta, "claim": claim_to_json(self.claim)}
        simple = (
            "target",
            "epsilon_spent",
            "cause",
            "sampling",
            "notes",
            "pairs_tried",
            "runs",
            "alpha",
            "seed",
        )
        document |= {name: getattr(self, name) for name in simple}
        listed = ("lines", "leads", "sites") if sites else ("lines", "leads")
        document |= {name: list(map(asdict, getattr(self, name))) for name in listed}
        document |= {"pair": self.pair and list(map(encoded, self.pair))}
        document |= {
            "witness": self.witness and self.witness.to_json(),
            "audit": self.audit and self.audit.to_json(),
        }
        return plain(document)

    def _brief(self) -> str:
        spent = "the spend cannot be told" if self.epsilon_spent is None else f"spends {self.spent_text}"
        return f"{self.verdict}: {shortened(self.target)}, {spent}"

    def _proved_profile(self) -> "PrivacyProfile":
        """What the accountant composes for this result."""
        if self.profile is None or self.verdict is Verdict.VIOLATED:
            raise UsageError(f"the spend of this trace cannot be told, as it is {self.verdict}")
        limit = "The bound is for the traced pair, and no other pair or path spends more."
        return replace(self.profile, assumptions=(*self.profile.assumptions, limit))

    @property
    def spent_text(self) -> str:
        """The spend beside the claim, in words."""
        if self.epsilon_spent is None:
            return "cannot be told"
        at = f" at delta {exact_text(self.delta)}" if self.delta else ""
        return f"epsilon {upper_text(round(self.epsilon_spent, 9))} of {upper_text(self.epsilon)}{at}"

    def ledger_rows(self, most: int = _MOST_LINES_SHOWN) -> list[list[str]]:
        """A table of text with its heading: the `most` lines that spend most, in the order of the run."""
        order = sorted(range(len(self.lines)), key=lambda row: -self.lines[row].share)
        rows, shared = (
            [["line", "law", "sites", "scale", "moved by", "share", "through"]],
            any(line.share for line in self.lines),
        )
        for line in (self.lines[row] for row in sorted(order[:most])):
            law = line.law + (f", {line.use}" if line.use else "")
            scale = "-" if line.scale is None else f"{line.scale:.5g}"
            through = [*filter(None, [line.library]), *(f"from {caller}" for caller in line.callers[:2])]
            share = f"{line.share:.0%}" if shared else "-"
            rows.append(
                [line.place, law, f"{line.count:,}", scale, f"{line.shift:.5g}", share, ", ".join(through)]
            )
        return rows if any(row[-1] for row in rows[1:]) else [row[:-1] for row in rows]

    def __str__(self) -> str:
        ledger = aligned(self.ledger_rows()) if self.lines else []
        left = len(self.lines) - _MOST_LINES_SHOWN
        ledger += [f"and {left:,} more lines, which spend less"] * (left > 0)
        audited = self.audit and self.audit.witness if self.verdict is Verdict.VIOLATED else None
        pairs = "pair" if self.pairs_tried == 1 else "pairs"
        parts = [
            ("cause", self.cause),
            ("spent", self.spent_text),
            ("ledger", "\n".join(ledger)),
            ("sampling", self.sampling),
            *(("lead", lead.text) for lead in self.leads if lead.text != self.cause),
            ("event", audited and f"epsilon >= {audited.epsilon_lower:.3f} by {audited}"),
            ("pair", self.pair and not audited and pair_text(self.pair)),
            *(("note", note) for note in self.notes),
            (
                "runs",
                f"{self.runs:,} on {self.pairs_tried:,} {pairs}; seed {self.seed}",
            ),
        ]
        body = [f"  {label:<9} " + text.replace("\n", "\n" + " " * 12) for label, text in parts if text]
        return "\n".join([f"{self.verdict}: {self.target} against {self.claim}", *body])


def spent_cell(result: TraceResult | None) -> str:
    """A trace's spend for a table of audits."""
    if result is None or result.epsilon_spent is None:
        return "-"
    return upper_text(round(result.epsilon_spent, 9)) + " OVERSPENT" * (result.verdict is Verdict.OVERSPENT)
