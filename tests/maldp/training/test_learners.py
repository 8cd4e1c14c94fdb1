"""`pooled`, `ldp-obi` and aggregated trust."""

import itertools

import numpy as np
import pytest
from scipy import stats

from learners import Trajectory, from_tables, network, riverswim
from learners.environment import BatchedEnvironment
from learners.surveys import RADIUS, Channel
from madp_audit import audit
from madp_audit.accounting import account
from madp_audit.errors import UsageError
from madp_audit.maldp.ledger import ledger_of
from madp_audit.maldp.releases.trained import trained_release
from madp_audit.maldp.training import Setup, run_training
from madp_audit.mechanisms import CustomNoise, PrivUnitG

SMALL = {
    "network": network(horizon=3, nodes=0),
    "step rewards": network(agents=1, horizon=3, step_rewards=True),
    "river": riverswim(nodes=3, horizon=4),
}


def survey_of(environment, **choices):
    return run_training(Setup(env=environment, **choices), episodes=300, seeds=1).aux[0]


def paths_of(survey):
    """Every path of the policy, with every corner of the rewards, as counts."""
    model, policy = survey.model, survey.policy[0]
    steps = np.arange(model.horizon)
    for later in itertools.product(range(model.states), repeat=model.horizon):
        states = np.array([0, *later])
        if model.possible[states[:-1], policy[steps, states[:-1]], later].all():
            for rewards in itertools.product([0.0, 1.0], repeat=model.horizon):
                moves = np.zeros((1, model.horizon, model.states, model.states))
                moves[0, steps, states[:-1], later] = 1
                yield moves, moves.sum(axis=-1) * np.array(rewards)[:, None]


@pytest.mark.parametrize("noise", ["privunit", "laplace"])
@pytest.mark.parametrize("learner", ["pooled", "ldp-obi"])
@pytest.mark.parametrize("name", SMALL)
def test_no_path_of_the_policy_needs_clipping_and_one_comes_near(name, learner, noise):
    survey = survey_of(SMALL[name], learner=learner, noise=noise)
    vectors = survey.vector(*map(np.array, zip(*paths_of(survey), strict=True)))
    assert 0.5 * RADIUS < np.linalg.norm(vectors, survey.channel.norm, axis=-1).max() <= RADIUS * (1 + 1e-9)


def test_any_trajectory_stays_in_the_ball_whatever_the_server_claims_to_know():
    survey, rng = survey_of(SMALL["river"], learner="pooled"), np.random.default_rng(0)
    env = BatchedEnvironment([SMALL["river"]])
    for size in (1e-9, 1.0, 1e9):
        estimates = {name: size * rng.normal(size=z.shape) for name, z in survey.estimates.items()}
        wild = type(survey)(survey.model, survey.channel, True, survey.policy, estimates)
        users = env.play(rng.integers(2, size=(1, 4, 3)), 200, rng)
        vectors = wild.statistic(users.states, users.actions, rng.random(users.actions.shape))
        assert np.linalg.norm(vectors, axis=-1).max() <= RADIUS


def test_the_reporting_agent_reads_no_reward_but_its_own():
    survey = survey_of(SMALL["network"], learner="pooled")
    states, actions = [0, 3, 3, 3], survey.policy[0, range(3), [0, 3, 3]]

    def sent(own, other):
        return survey.user_statistic(Trajectory(states, actions, [[other, own]] * 3), 1).tolist()

    assert sent(1.0, 0.0) == sent(1.0, 1.0) != sent(0.0, 1.0)


@pytest.mark.parametrize(
    ("choices", "level", "most"),
    [
        ({"learner": "pooled"}, 0.25, 60_000),
        ({"learner": "pooled", "trust": "aggregated"}, 0.25, 4000),
        ({"trust": "aggregated", "rewards": "private"}, 0.25, 60_000),
        ({"learner": "pooled", "env": "riverswim", "rewards": "public"}, 0.55, 10**6),
        ({"learner": "ldp-obi", "env": "riverswim", "rewards": "public", "growth": 1.3}, 0.55, 3 * 10**6),
        ({"learner": "pooled", "step_rewards": True}, 0.2, 60_000),
    ],
    ids=str,
)
def test_learns_from_few_users(choices, level, most):
    training = run_training(Setup(**choices), episodes=3 * most, seeds=16, workers=1)
    assert 100 < training.users_to_learn(level) <= most
    assert (
        ("joint DP" in " ".join(training.notes)) == (training.privacy == "joint DP") == ("trust" in choices)
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_pooled_has_no_floor_on_random_tables(seed):
    rng = np.random.default_rng(seed)
    tables = from_tables(rng.dirichlet(np.full(4, 0.3), (4, 3)), rng.random((4, 3)) ** 3, horizon=5)
    training = run_training(Setup(learner="pooled", env=tables), episodes=10**13, seeds=8)
    rates = (training.regret / training.episodes)[:, np.isin(training.episodes, [10**10, 10**13])]
    assert rates[:, 1].max() < 1e-5 and rates[:, 1].mean() < rates[:, 0].mean() / 10


@pytest.mark.parametrize(
    "choices",
    [
        {"learner": "pooled"},
        {"learner": "pooled", "trust": "aggregated"},
        {"learner": "ldp-obi", "epsilon": 15.0},
    ],
    ids=str,
)
def test_drawing_whole_epochs_gives_the_regret_of_playing_every_user(choices):
    def regrets(engine):
        setup = Setup(engine=engine, horizon=2, nodes=0, growth=1.7, **choices)
        return run_training(setup, episodes=1500, seeds=64, seed=len(engine), workers=1).regret[:, -1]

    assert stats.ks_2samp(regrets("epochs"), regrets("episodes")).pvalue > 1e-4


def test_a_model_with_nothing_to_learn_has_no_regret():
    setup = Setup(learner="pooled", env="two-arms", rewards="public")
    assert not run_training(setup, episodes=10**12, seeds=2).regret.any()


def verdict_on(**choices):
    release = trained_release(Setup(env=SMALL["river"], **choices), episodes=300)
    return audit(release, epsilon=1.0, delta=1e-5, samples=6000, alpha=1e-3, rng=0, floats="skip", workers=1)


def test_a_planted_bug_in_the_randomiser_is_caught(monkeypatch):
    assert verdict_on(learner="pooled").verdict == "verified"
    monkeypatch.setattr(PrivUnitG, "likely_chance", property(lambda self: 0.85))
    assert verdict_on(learner="pooled").verdict in ("violated", "misdeclared")


def test_an_aggregator_that_adds_no_noise_is_caught(monkeypatch):
    honest = verdict_on(learner="ldp-obi", trust="aggregated")
    assert honest.verdict == "verified" and "joint DP" in str(honest).splitlines()[0]
    monkeypatch.setattr(Channel, "close", lambda self, sums, rng: np.array(sums))
    assert verdict_on(learner="ldp-obi", trust="aggregated").verdict == "violated"


def test_a_verdict_under_shared_rewards_tells_of_the_infinite_loss():
    shared = str(verdict_on(growth=3.0))
    assert "verified" in shared and "infinite" in shared.splitlines()[0]
    assert "infinite" not in repr(trained_release(Setup(rewards="public", horizon=2), episodes=1))


def test_under_aggregation_a_user_who_returns_within_an_epoch_pays_as_a_group():
    training = run_training(Setup(learner="pooled", trust="aggregated"), episodes=1, seeds=1)
    noise, ledger = training.aux[0].channel.randomiser.noise, ledger_of(training, episodes=[10])
    assert ledger.totals[0].everything.epsilon == pytest.approx(account(noise, 10.0).epsilon(1e-5))
    assert "joint DP" in str(ledger)


@pytest.mark.slow
def test_and_with_noise_of_ones_own_no_less_than_over_separate_epochs():
    # The ripple adds about 1.1 to the loss of any shift, so ten epochs cost twice what one shift of ten does.
    rippled = CustomNoise(lambda x: -abs(x) + np.log1p(0.5 * np.cos(40 * x)), max_slope=25.0)
    setup = Setup(
        learner="pooled", trust="aggregated", noise=rippled, epsilon=2.0, env="two-arms", rewards="public"
    )
    once, often = ledger_of(run_training(setup, episodes=1, seeds=1), episodes=[1, 10]).totals
    assert often.everything.epsilon > 9 * once.everything.epsilon


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"learner": "poled"}, "did you mean 'pooled'"),
        ({"learner": "pooled", "rewards": "shared"}, "never shares"),
        ({"learner": "pooled", "calibration": "textbook"}, "takes no calibration"),
        ({"learner": "pooled", "noise": "piecewise"}, "ma-ldp alone"),
        ({"learner": "pooled", "noise": "privunit", "trust": "aggregated"}, "noise that is added"),
        ({"learner": "pooled", "epsilon": 50.0}, "past the limit of 20"),
        ({"learner": lambda *given: None, "epsilon": 2.0}, "takes no epsilon"),
        ({"noise": "privunit"}, "pooled and ldp-obi"),
        ({"trust": "central"}, "unknown trust"),
        ({"env": "gymnasium:FrozenLake-v1"}, "limit of 64 for MA-LDP; pooled"),
        ({"env": "gymnasium:os:x"}, "unknown Gymnasium environment"),
        ({"env": "gymnasium:CartPole-v1"}, "does not list its moves"),
        ({"env": "absent.json"}, "cannot read"),
    ],
)
def test_bad_input_is_refused_in_one_line(choices, cause):
    with pytest.raises(UsageError, match=cause) as refusal:
        run_training(Setup(**choices), episodes=10)
    assert "\n" not in str(refusal.value)
