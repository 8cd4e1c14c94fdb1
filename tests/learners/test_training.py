import tracemalloc

import numpy as np
import pytest

import learners
from learners import AddNoise, FixedScale, LearnerError, NoNoise, Settings, Trajectory, network
from learners.environment import BatchedEnvironment
from learners.simulation import checkpoints

EXACT_SUMS = FixedScale(AddNoise(NoNoise()), centred=True, tail=0.0)


def trained(episodes, runs=16, calibration=EXACT_SUMS, watch=None, **settings):
    environments = [network(seed=seed) for seed in range(runs)]
    rng = np.random.default_rng(0)
    return learners.train(
        environments, calibration, Settings(**settings), episodes=episodes, rng=rng, watch=watch
    )


def test_learns_without_noise_while_random_play_does_not():
    random_regret = BatchedEnvironment([network()]).random_regret()[0]
    assert trained(10**5, growth=1.2).regret[:, -1].mean() < 0.02 * random_regret * 10**5
    assert trained(10**5, growth=1.2, rule="random").regret[:, -1].mean() / 10**5 == pytest.approx(
        random_regret, rel=0.2
    )


def test_where_agents_must_coordinate_max_min_never_finds_the_best_action():
    def regrets(rule):
        environments = [learners.coordination(seed=seed) for seed in range(4)]
        settings = Settings(rule=rule, bonus="theory", rewards="public")
        runs = learners.train(
            environments, EXACT_SUMS, settings, episodes=10**8, rng=np.random.default_rng(0)
        )
        return runs.regret[:, -1] / 10**8

    # One late epoch of exploration can cost 5% of the users the largest gap, which is 2.1.
    assert regrets("common").max() < 0.11 and regrets("max-min").min() > 0.3


def test_ties_are_broken_at_random():
    first = []
    trained(1, runs=64, watch=first.append)
    assert set(first[0].policy[:, 0, 0]) == {0, 1, 2, 3}


@pytest.mark.parametrize("episodes", [1, 2, 10, 999, 10**12, 10**16])
def test_checkpoints_are_dense_and_end_at_the_last_episode(episodes):
    marks = checkpoints(episodes)
    assert marks[0] == 1 and marks[-1] == episodes and (np.diff(marks) > 0).all()
    for decade in range(len(str(episodes)) - 1):
        assert ((marks >= 10**decade) & (marks <= 10 ** (decade + 1))).sum() >= 10


def test_both_engines_can_follow_one_schedule():
    lengths = list(Settings(engine="epochs").epoch_lengths(10**6))
    assert lengths == list(Settings(engine="episodes", growth=1.05).epoch_lengths(10**6))
    assert sum(lengths) == 10**6 and lengths[-2] / sum(lengths[:-2]) == pytest.approx(0.05, rel=1e-3)
    assert list(Settings(engine="episodes").epoch_lengths(100)) == [1] * 100


def test_memory_does_not_grow_with_the_episodes():
    def peak(episodes):
        tracemalloc.start()
        trained(
            episodes,
            runs=2,
            engine="episodes",
            growth=3,
            watch=lambda at: at.episodes or tracemalloc.reset_peak(),
        )
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(30_000) < 1.2 * peak(3_000)


def test_the_server_learns_nothing_but_what_is_released():
    class Mute(AddNoise):
        def __call__(self, values, live, rng):
            return np.zeros(values.shape)

    seen = []
    trained(20, calibration=FixedScale(Mute(NoNoise())), engine="episodes", watch=seen.append)
    assert not seen[-1].estimate.theta.any()
    np.testing.assert_array_equal(seen[-1].estimate.whitener, seen[0].estimate.whitener)


@pytest.mark.parametrize("reward", [1.5, -0.1, np.nan])
def test_a_reward_that_the_noise_was_not_sized_for_is_not_released(reward):
    user = Trajectory(np.zeros(6, int), np.zeros(5, int), np.full((5, 2), reward))
    with pytest.raises(LearnerError, match="must lie in"):
        learners.release(trained(1, runs=1).aux[0], user)


def test_runs_of_different_models_are_refused():
    with pytest.raises(LearnerError, match="share one model"):
        BatchedEnvironment([network(), network(horizon=3)])
