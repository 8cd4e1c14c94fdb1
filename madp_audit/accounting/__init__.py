"""Upper bounds on privacy loss, proved from the declared noise, and the lower bounds that go with them.

- Gaussian noise, uniform noise, one use of bounded or plain Laplace noise, and pure epsilons have closed
  forms.
- Mass outside the neighbour's support is kept apart as a 60-digit decimal, so e^-1000 is not 0.
- Other losses are put on a grid and convolved. For the upper bound each loss is spread over its two grid
  points, as in dp-accounting's connect-the-dots. For the lower bound, outcomes are merged into events.
- Under random allocation an epoch's likelihood ratio is the mean of its steps' ratios. Those are added by
  doubling, on grids that spread them for the upper bound and merge them for the lower one.
- Each law is tilted exponentially before the FFT, so a delta of 1e-12 keeps its digits. Round-off and
  wrap-around are bounded and counted against the answer. The grid follows the question.

What the bounds take from SciPy and NumPy.

A rounding is 2^-53. Every computed log of delta moves to the safe side by 2e-11, and by 2e-12 of itself.

- `erfcx`. What rests on it: The Gaussian curve. Its source shows: Chebyshev pieces and a continued fraction,
  near full precision; inf below -26.7. Guard: Read from -0.71 up. Close values are not subtracted: a slope or
  a series takes over.
- `log_ndtr`. What rests on it: Gaussian cells. Its source shows: Built on `erfcx` below -1, so it does not
  underflow. Guard: Each cell is taken from its nearer tail, and its loss is clipped to its edges.
- `ndtr`, `ndtri`. What rests on it: The audit's levels and mu; ranks. Its source shows: Relative errors of
  6e-14 and 7e-16; 0 below -37.5; infinite at 0 and 1. Guard: Chances are clipped inside (0, 1), and limits
  move out by 1e-9.
- `ndtri_exp`. What rests on it: Proofs of Gaussian DP. Its source shows: Fitted down to e^-2048; beyond, it
  is off by up to about 1e-12 of itself. Guard: Mu is raised by 1e-9 of itself, and by at least 1e-14.
- `bdtr`, `bdtrc`. What rests on it: The test of a declared law. Its source shows: A 32-bit count, and a
  continued fraction that stops silently at 300 terms. Tails are off by 5e-8 of themselves at 1e7 trials.
  Guard: About 2e6 values are tested, or 64 draws if that is more.
- `rfft`, `irfft`, complex powers. What rests on it: Compositions. Its source shows: Passes of radix 2 to 5,
  whose twiddle factors are rounded products; `cpow` from 100 on. Guard: 9 to 14 roundings a pass and 10 more,
  for each use.
- `bincount`. What rests on it: The same. Its source shows: A running sum, which drops light atoms. Guard:
  Weights are split, so that the large parts add exactly.
- `logaddexp.accumulate`. What rests on it: Tail sums. Its source shows: A running sum too, with one rounding
  of the log a step. Guard: 8 roundings a grid point. That is an estimate, not a worst case.
- `brentq`, `minimize_scalar`. What rests on it: Scales, tilts and windows. Its source shows: A root may lie
  on either side; a minimum may be local or unfinished. Guard: Scales are accounted again, and Chernoff's
  bound holds at any tilt.
- `logpdf` of scipy.stats. What rests on it: Custom noise. Its source shows: `laplace` and `hypsecant` take
  the log of a density that underflows, and then shift it; `gamma` and `beta` cancel at large shapes. Guard:
  Such values are discarded. Rounding noise is measured, and counted against every loss.
- `Generator.random`, `standard_exponential`, `standard_normal`. What rests on it: Seeded draws. Its source
  shows: [0, 1); tails that end near 44 and 12. Guard: Supports are closed, and no log of 0 is taken. Unseeded
  draws use none of them.
"""

from madp_audit.accounting import piecewise_constant, steps  # noqa: F401 - they register their laws
from madp_audit.accounting.accountant import account, claim_of, compose, profile_of
from madp_audit.accounting.calibration import calibrate
from madp_audit.accounting.profile import Bounds, PrivacyProfile
from madp_audit.accounting.shuffling import shuffled

__all__ = [
    "Bounds",
    "PrivacyProfile",
    "account",
    "calibrate",
    "claim_of",
    "compose",
    "profile_of",
    "shuffled",
]
