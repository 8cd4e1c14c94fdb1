"""`epochs` draws what `episodes` would have summed."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import learners
from learners import network
from learners.engines import draw_whole_epoch, play_each_user
from learners.environment import BatchedEnvironment
from madp_audit.maldp.calibration import NOISES
from madp_audit.maldp.training import Setup, run_training


def regrets(noise, engine, epsilon=1.0):
    setup = Setup(noise=noise, epsilon=epsilon, delta=0.2, engine=engine, growth=1.6, agents=1)
    return run_training(setup, episodes=3000, seeds=64, seed=len(engine), workers=1).regret[:, -1]


@pytest.mark.slow
@pytest.mark.parametrize("noise", NOISES)
def test_regret_has_the_same_law(noise):
    assert stats.ks_2samp(regrets(noise, "epochs"), regrets(noise, "episodes")).pvalue > 1e-4


def test_that_comparison_would_notice_a_third_of_the_noise():
    assert stats.ks_2samp(regrets("laplace", "epochs", 3.0), regrets("laplace", "episodes")).pvalue < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("users", [3, 150])
@pytest.mark.parametrize("noise", NOISES)
def test_one_epoch_has_the_same_mean_and_spread(noise, users):
    environment, runs, rng = network(horizon=2, nodes=0), 500, np.random.default_rng(users)
    # With this little noise, the users' own randomness matters as well.
    # At 15, most of the piecewise variance near 0 is in outputs too rare for these runs to show.
    epsilon = 8.0 if noise == "piecewise" else 15.0
    setup = Setup(env=environment, noise=noise, epsilon=epsilon, delta=0.5, rewards="private", growth=9)
    aux = run_training(setup, episodes=10**6, seeds=1).aux[0]
    aux = replace(
        aux, **{name: np.stack([getattr(aux, name)] * runs) for name in ("values", "weights", "scale")}
    )
    env, policy = (
        BatchedEnvironment([environment] * runs),
        rng.integers(4, size=(1, 2, 4)).repeat(runs, axis=0),
    )
    drawn, played = (
        engine(env, aux, policy, users, rng).releases[aux.scale > 0].reshape(runs, -1)
        for engine in (draw_whole_epoch, play_each_user)
    )
    centre = (drawn + played).mean(axis=0) / 2
    for power in (1, 2):
        one, other = (drawn - centre) ** power, (played - centre) ** power
        error = np.sqrt((one.var(axis=0) + other.var(axis=0)) / runs)
        assert (abs(one.mean(axis=0) - other.mean(axis=0)) <= 5.5 * error + 1e-9).all()


@pytest.mark.parametrize("noise", NOISES[1:])
def test_a_release_is_unbiased_and_within_its_stated_variance(noise):
    training = run_training(
        Setup(noise=noise, delta=0.1, growth=9, agents=1, horizon=3), episodes=10**8, seeds=1
    )
    aux, user = training.aux[0], training.environments[0].trajectory([0, 1, 0, 1], [1, 0, 1])
    draws = learners.release(aux, user, np.random.default_rng(0), size=40_000)
    stated = aux.scale**2 * aux.randomiser.variance(aux.scale > 0)
    assert (abs(draws.mean(axis=0) - learners.statistic(aux, user)) <= 5 * np.sqrt(stated / 40_000)).all()
    assert (0.5 * stated <= draws.var(axis=0)).all() and (draws.var(axis=0) <= 1.15 * stated).all()
    from_the_system = learners.release(aux, user, size=50), learners.release(aux, user, size=50)
    assert not np.array_equal(*from_the_system)
