"""Run it in this folder with: python -m pytest"""

from digits import train

from madp_audit.dpsgd import assert_opacus_private


def test_training_is_private():
    assert_opacus_private(train, delta=1e-5)
