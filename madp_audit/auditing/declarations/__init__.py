"""Testing what was declared about a target: its law, or all its inputs and outputs.

Under a declared law, the ranks of the draws are independent and uniform. Exact tests check that:

- All coordinates together, and each one: Tails and slices.
- A whole draw: Its length, its sum and its largest noise. For an array, the sums along each axis and the rank
  of a matrix.
- Two coordinates: Agreement in sign and in size among the first 1,024, sign against size among the first 256,
  and any dependence among the first 8. Beyond those, each distance at which noise could be broadcast.
- All coordinates jointly: Patterns of signs, and a direction with too little or too much noise. To show one
  missing direction, the draws must outnumber the coordinates.

All of them run on the two inputs of the event, on 200,000 numbers each, or up to two million where a test
needs more. They then run on other inputs that the law and `neighbours` allow: the given pairs, up to 512
listed values, the ends of the domain, and about 100 numbers of both signs up to 2^36 times the scale. Up to
15 of these inputs get enough draws to reject half the noise. The others share as many draws as `samples`, and
each gets at least enough to reject no noise. The last two kinds test them all together. The numbers stop
growing where float32 no longer holds them, if the code computes in it, and where a call takes a hundred times
as long. A very wide output gets fewer inputs, and further draws on one of them for its single coordinates.

How many draws that takes is found by running the tests on simulated code with no noise and with half of it,
and doubling the number that rejected in every try. For randomized response, half the noise is half the lies.
The tests cannot see a small or rare departure, or one on an input in between, so `verified` lists that as an
assumption, with their reach. For continuous `Additive` noise that is not `symmetric`, a float32 or float64
counts as all the reals that round to it, while floats lie within a quarter of the scale of each other.
"""
