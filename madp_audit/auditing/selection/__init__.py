"""Choosing the pair and the events to certify. A poor choice costs power, never soundness.

Events are rated by the bound that they should give on the *final* number of draws, less a margin for luck. A
smooth fit of the likelihood ratio along the score carries that forecast into tails that selection has barely
seen. Pairs are narrowed by successive halving, and a pair that plainly violates is shrunk. A pair's counts
carry over from round to round, and a number that is rarely released stays in the search, so that a rare but
large leak can overtake a common small one.
"""
