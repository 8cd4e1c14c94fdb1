"""Statistical checks of the talk's claims about regret, confidence sets and consensus.

- Seeds. Seed number i has the same environment for every learner, with users and noise of its own.
- Effects are ratios or exponents of *mean* regret, so a few stuck seeds count in full. Their standard errors
  are the jackknife's, over paired seeds.
- Without noise, runs are counted. Mean regret is then made by rare seeds that most samples lack, so its
  intervals are too narrow and decide nothing. The talk's bounds hold with chance 1 - alpha, taken as 0.95:
  under 5% of runs may fail.
- Tests are one-sided, in both directions, with Holm's correction over all tests of one claim. Shares of runs
  get the exact binomial test, which statsmodels takes from SciPy's binomial tails. Other effects get a
  t-test, which is approximate, unlike the auditor's bounds. The intervals shown are uncorrected.
- No conclusion from noise. A comparison is refused unless one of its learners has a regret clearly below 0.8
  of random play's. An exponent needs that of all its learners, unless they have no noise at all.
- The engine is `epochs`, a variant of the algorithm, except for consensus and for unseen rewards.

An order such as H^(7/4) limits how the constant C in `regret <= C T^(3/4)` may grow, with T = K H. Regret at
one fixed K mostly tells whether learning has begun, so each learner is measured by the least C that covers
its whole mean curve. An order is upheld if the exponent of C is below it plus 0.15, which leaves room for the
hidden logarithms. A short range of epsilon, H, d or n can uphold an order and never refutes it: steeper
growth there is `inconclusive`, and says so.

The JSON document has the `kind` "theorems" and `format_version` 1. `claims` lists `id`, `setting`, `verdict`
and `finding`. `topics` holds each claim's `checks`, `plots`, `maps`, `tables` and `notes`. A check's
`comparisons` have the `effect` with its interval, the bound's `predicted` effect, and the corrected `p_for`
and `p_against`. A check with `control` true is about a setting for which the talk claims nothing.
"""

from madp_audit.maldp.theorems.catalogue import CLAIMS, run_theorems
from madp_audit.maldp.theorems.results import Support, Theorems

__all__ = ["CLAIMS", "Support", "Theorems", "run_theorems"]
