"""The study behind `madp-audit report`: every claim of the talk, checked on the running learner.

How a row is made:

1. The learner is trained. What its users were given (`aux`) is kept at each power of ten of episodes.
2. For each of those users, dynamic programming finds the two trajectories whose releases lie farthest apart.
   The farthest pair of all is audited. The calibration finds its sensitivity with other code, so each checks
   the other. For `pooled` and `ldp-obi` a search finds a far pair, and the upper bound is that of their whole
   ball.
3. The accountant proves an upper bound from that distance, which covers every pair, and a lower bound from
   the pair's own shifts.
4. The auditor draws from `learners.release`, or the other learners' release code, which is what one user
   runs. It certifies a lower bound, and tests the draws against the declared noise. The report trains with
   the `epochs` engine, which builds the same statistics but draws the sum of an epoch's additive noise at
   once. The `episodes` engine calls `release` for every user. Under aggregated trust it draws the noisy sum
   of an epoch with that one user, since other users shift both sums alike.
5. A trace of the same code gives what the noise that it drew pays for on that pair. It reaches losses that
   are too rare for the audit, and decides no verdict. Rows about one agent, bits or reward messages are not
   traced, and the trace cannot follow the rejection sampling of `privunit`.

- all agents. Neighbours: Any two whole trajectories. What is seen: Everything that the server gets.
- one agent. Neighbours: The same. What is seen: The release of the agent that is worst off.
- all agents, one changed component. Neighbours: One state or one joint action differs. What is seen:
  Everything that the server gets.
- bits of one number. Neighbours: Two numbers that differ by the sensitivity. What is seen: The floating-point
  output of that noise alone.

`--alpha` is split evenly over all audits. The bands in plots are at 95% for each plot, and decide no verdict.
The shaded regions of the profile and the trade-off curve follow from the witness's counts, at the audit's own
alpha.

- quick. Seeds: 8. Episodes: 1e13. Ma-ldp's replanning factor: 1.5. Draws of a release: 10,000. Draws of one
  number: 50,000.
- full. Seeds: 32. Episodes: 1e13. Ma-ldp's replanning factor: 1.1. Draws of a release: 100,000. Draws of one
  number: 2,000,000.

The two narrower scopes get half as many draws of a release, and a release of over 400 numbers gets fewer in
proportion.

The search for a pair is refused past 20 million pairs of moves, counted over all steps.
"""

from madp_audit.maldp.study.results import Study
from madp_audit.maldp.study.tasks import run_study

__all__ = ["Study", "run_study"]
