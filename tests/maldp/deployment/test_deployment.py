import json
from pathlib import Path

import numpy as np
import pytest

from learners import Environment, network
from madp_audit import UsageError
from madp_audit.maldp.deployment import Agent, Server, Terms

# Only the first agent is ever paid, so the mean reward has to come through the messages.
_NETWORK = network(horizon=2, nodes=0, seed=1)
WORLD = Environment(_NETWORK.model, theta=_NETWORK.theta, rewards=_NETWORK.rewards * [[[1]], [[0]]])
KERNEL = WORLD.kernel()
KINDS = [(learner, trust) for learner in ("pooled", "ldp-obi", "ma-ldp") for trust in ("local", "aggregated")]


def deploy(learner="pooled", trust="local", **choices):
    terms = Terms(WORLD.model, learner=learner, trust=trust, **{"epsilon": 12.0, "batch": 20} | choices)
    rng = np.random.default_rng(0)
    return Server(terms, rng=rng), [Agent(terms, index, rng=rng) for index in range(2)], rng


def messages(briefing, agents, rng):
    state = 0
    for agent in agents:
        agent.start(briefing, state)
    for step in range(WORLD.model.horizon):
        action = np.ravel_multi_index([agent.act() for agent in agents], WORLD.model.actions)
        arrived = rng.choice(WORLD.model.states, p=KERNEL[step, state, action])
        for agent in agents:
            agent.observe(arrived, WORLD.rewards[agent.index, state, action])
        state = arrived
    return [message for agent in agents if (message := agent.release())]


def serve(server, agents, rng, users):
    for _ in range(users):
        assert all(map(server.receive, messages(server.briefing(), agents, rng)))


def saved(server, folder):
    server.save(folder / "server.json")
    return json.loads((folder / "server.json").read_text())["content"]


@pytest.mark.parametrize(
    ("learner", "trust"),
    [KINDS[0], *(pytest.param(*kind, marks=pytest.mark.slow) for kind in KINDS[1:])],
)
def test_agents_and_server_learn_the_best_policy_from_json_alone(learner, trust):
    server, agents, rng = deploy(learner, trust, growth=2.0)
    users = 700 if learner == "pooled" else 11_000
    serve(server, agents, rng, users)
    assert server.users == users
    # A wrong first action of the paid agent loses 0.2.
    assert WORLD.regret(server.policy()) < 0.01


@pytest.mark.parametrize(("learner", "trust"), KINDS)
def test_a_resumed_server_goes_on_as_the_saved_one_does(learner, trust, tmp_path):
    server, agents, rng = deploy(learner, trust, batch=5, epsilon=19.0, growth=1.001)
    serve(server, agents, rng, 7)
    late = messages(server.briefing(), agents, rng)
    before = saved(server, tmp_path)
    resumed = Server.load(tmp_path / "server.json")
    assert saved(resumed, tmp_path) == before
    if trust == "aggregated":
        # The open epoch's sum has no noise yet, and must not be released by two servers.
        assert before["epoch"] is None and resumed.users == before["learnt"]
        assert not any(map(resumed.receive, late))
        return
    later = [messages(server.briefing(), agents, rng) for _ in range(2)]
    saved(server, tmp_path)
    resumed = Server.load(tmp_path / "server.json")
    for message in (*late, *later[0], *later[1]):
        assert server.receive(message) and resumed.receive(message)
    state = saved(resumed, tmp_path)["state"]
    assert resumed.users == 10 and state != before["state"]
    # MA-LDP's agents average over a graph that each server draws for itself.
    assert {key: state[key] for key in state.keys() - {"weights", "moments"}}.items() <= saved(
        server, tmp_path
    )["state"].items()


def spoiled(message):
    document = json.loads(message)
    values = document["values"]
    yield from (
        "",
        "[]",
        "{",
        b"\xff\xfe\x00",
        None,
        document,
        "[" * 1500,
        message[:-9],
        message + " " * 10**5,
    )
    for changes in (
        *(
            {"values": [bad, *values[1:]]}
            for bad in (np.nan, np.inf, 1e300, -1e4, 10**400, "1", None, True, [1.0])
        ),
        *({"values": bad} for bad in (values[1:], [*values, 0.0], None, {})),
        *({"agent": bad} for bad in (-1, 2, "0", None, 0.0)),
        *({"format_version": bad} for bad in (2, None, True)),
        {"ticket": []},
        {"kind": "briefing"},
        {"terms": "other"},
    ):
        yield json.dumps(document | changes)


@pytest.mark.parametrize(("learner", "trust"), KINDS)
def test_a_malformed_message_is_refused_and_changes_nothing(learner, trust, tmp_path):
    server, agents, rng = deploy(learner, trust)
    sent = messages(server.briefing(), agents, rng)
    before = saved(server, tmp_path)
    for message in spoiled(sent[0]):
        with pytest.raises(UsageError) as refusal:
            server.receive(message)
        assert "\n" not in str(refusal.value)
    assert saved(server, tmp_path) == before
    assert [server.receive(each) for each in (sent[0], *sent)] == [True, False, *[True] * (len(sent) - 1)]
    assert server.users == 1


def test_a_message_for_a_plan_that_has_ended_is_not_used():
    server, agents, rng = deploy("ldp-obi", batch=2)
    (late,) = messages(server.briefing(), agents, rng)
    serve(server, agents, rng, 2)
    assert not server.receive(late) and server.users == 2


@pytest.mark.parametrize("learner", ["pooled", "ma-ldp"])
def test_the_server_cannot_talk_an_agent_into_less_noise(learner):
    server, (agent, _), _ = deploy(learner, epsilon=1.0)
    with pytest.raises(UsageError, match="other terms"):
        agent.start(deploy(learner, epsilon=2.0)[0].briefing(), 0)
    briefing = json.loads(server.briefing())
    name, values = next(iter(briefing["estimates"].items()))
    for changes in (
        {"estimates": briefing["estimates"] | {name: [np.nan] * len(values)}},
        {"estimates": briefing["estimates"] | {name: [1e300] * len(values)}},
        {"policy": [9] * len(briefing["policy"])},
        {"reporters": [0, 1]}
        if learner == "pooled"
        else {"estimates": briefing["estimates"] | {name: [1] * len(values)}},
    ):
        with pytest.raises(UsageError):
            agent.start(json.dumps(briefing | changes), 0)


def test_a_message_has_the_noise_that_the_claim_needs_and_is_sent_once():
    terms = Terms(network(agents=1, horizon=1).model, epsilon=1.0)
    briefing, agent, sent = Server(terms).briefing(), Agent(terms), []
    for _ in range(300):
        agent.start(briefing, 0)
        agent.observe(1, 1.0)
        sent.append(json.loads(agent.release())["values"])
    # PrivUnitG at epsilon = 1 has a variance of 6.3 on the unit ball, and this ball's radius is 1/2.
    assert np.var(sent, axis=0).mean() == pytest.approx(6.3 / 4, rel=0.4)
    with pytest.raises(UsageError, match="no episode"):
        agent.release()


@pytest.mark.parametrize(
    ("state", "reward", "cause"),
    [(9, 0.0, "past the limit"), (1, np.nan, "scaled"), (1, 2, "scaled"), (2, 0, "rules out")],
)
def test_a_step_that_the_noise_was_not_sized_for_is_refused(state, reward, cause):
    terms = Terms(network(agents=1).model)
    agent = Agent(terms)
    agent.start(Server(terms).briefing(), 0)
    with pytest.raises(UsageError, match=cause):
        agent.observe(state, reward)


def test_a_damaged_save_is_refused_and_another_file_is_never_overwritten(tmp_path):
    server, path = deploy()[0], tmp_path / "server.json"
    server.save(path)
    path.write_text(path.read_text().replace('"learnt": 0', '"learnt": 7'))
    with pytest.raises(UsageError, match="checksum"):
        Server.load(path)
    path.write_text("mine")
    with pytest.raises(UsageError, match="not be overwritten"):
        server.save(path)
    assert path.read_text() == "mine"


@pytest.mark.parametrize("learner", ["pooled", "ldp-obi", "ma-ldp"])
def test_a_server_that_was_saved_in_format_1_still_opens(learner):
    server = Server.load(Path(__file__).parent / "format_1" / f"{learner}.json")
    assert server.users == 11_000 and WORLD.regret(server.policy()) < 0.01
    serve(server, [Agent(server.terms, index) for index in range(2)], np.random.default_rng(0), 1)
