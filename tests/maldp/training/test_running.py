import json
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from madp_audit.errors import UsageError
from madp_audit.maldp.calibration import NOISES
from madp_audit.maldp.training import Setup, run_training
from madp_audit.mechanisms import CustomNoise, DiscreteLaplace


def per_episode(episodes, **choices):
    training = run_training(Setup(growth=1.3, **choices), episodes=episodes, seeds=6, workers=1)
    return training.mean_regret[-1] / episodes


@pytest.mark.slow
@pytest.mark.parametrize("noise", [*NOISES[1:], CustomNoise(stats.logistic())], ids=str)
def test_every_noise_learns_with_rewards_inside_the_budget(noise):
    # Random play loses about 0.8 an episode.
    assert per_episode(10**10, noise=noise, delta=0.1, rewards="private") < 0.15


def test_textbook_noise_has_learnt_nothing_when_exact_is_done():
    assert per_episode(10**8) < 0.1 and per_episode(10**8, calibration="textbook") > 0.4


def test_private_rewards_reach_the_learner_through_the_noise_alone():
    def miss(epsilon):
        setup = Setup(rewards="private", epsilon=epsilon, growth=1.3)
        training = run_training(setup, episodes=10**6, seeds=1)
        environment = training.environments[0]
        believed = environment.model.reward_features @ training.aux[0].weights[0]
        return abs(believed - environment.rewards.mean(axis=0)).max()

    assert miss(10.0) < 0.2 and miss(1e-6) > 0.8


def test_the_seed_alone_decides_the_numbers():
    setup = Setup(noise="laplace", growth=3, agents=1)
    one, two = (run_training(setup, episodes=10**6, seeds=70, seed=4, workers=count) for count in (1, 2))
    np.testing.assert_array_equal(one.regret, two.regret)
    assert len(np.unique(one.regret[:, -1])) == 70
    assert not np.array_equal(one.regret, run_training(setup, episodes=10**6, seeds=70, seed=5).regret)


def test_notes_say_what_is_not_guaranteed():
    def notes(**choices):
        return " ".join(run_training(Setup(**choices), episodes=2, seeds=1).notes)

    assert "infinite" in notes() and "infinite" not in notes(rewards="private")
    assert "may be false" in notes(calibration="textbook") and "may be false" not in notes()
    assert "nothing is private" in notes(noise="none")


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"noise": "gausian"}, "did you mean 'gaussian'"),
        ({"epsilon": float("nan")}, "epsilon"),
        ({"epsilon": 0.0}, "uniform gives epsilon = 0"),
        ({"delta": 1.0}, "delta"),
        ({"delta": 0.0}, "delta above 0"),
        ({"noise": "bounded-laplace", "delta": 0.0}, "cannot give delta = 0"),
        ({"noise": "piecewise", "calibration": "textbook"}, "no recipe"),
        ({"rewards": "private", "calibration": "textbook"}, "no recipe"),
        ({"noise": "piecewise", "bonus": "theory"}, "tail bound"),
        ({"noise": "uniform", "delta": 1e-70}, "past the limit"),
        ({"noise": DiscreteLaplace(1.0)}, "round away"),
        ({"gamma": 1.0}, "no other noise"),
        ({"rule": "best"}, "unknown rule"),
        ({"growth": 1.0}, "growth"),
        ({"env": "maze"}, "unknown environment"),
        ({"env": "hard-to-learn", "nodes": 2}, "takes no nodes"),
        ({"agents": 9}, "joint actions is 10,077,696"),
        ({"engine": "episodes"}, "use epochs"),
    ],
)
def test_bad_input_is_refused_in_one_line(choices, cause):
    with pytest.raises(UsageError, match=cause) as refusal:
        run_training(Setup(**choices), episodes=10**12)
    assert "\n" not in str(refusal.value)


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "madp_audit", "train", *arguments], capture_output=True, text=True
    )


def test_the_command_prints_one_document():
    done = command("--noise", "laplace", "--episodes", "1e3", "--seeds", "2", "--ledger", "--json")
    document = json.loads(done.stdout)
    expected = run_training(Setup(noise="laplace"), episodes=1000, seeds=2)
    assert document["episodes"][-1] == 1000 and document["ledger"]
    assert document["mean_regret"] == pytest.approx(expected.mean_regret)


def test_the_command_exits_2_on_bad_input():
    done = command("--episodes", "2.5")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
