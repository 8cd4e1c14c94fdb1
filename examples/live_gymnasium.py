"""Learn FrozenLake from live Gymnasium episodes, under local privacy, with the server in another process.

Half-way through, the server is saved, killed and resumed. Only JSON text passes between the processes.
"""

import multiprocessing
import tempfile
from pathlib import Path

import gymnasium
import numpy as np

from learners import from_gymnasium, tabular_model
from madp_audit import UsageError
from madp_audit.maldp.deployment import Agent, Server, Terms

USERS, HORIZON, SIDE = 6000, 5, 3


def make_lake():
    return gymnasium.make("FrozenLake-v1", desc=["SFF", "FHF", "FFG"], is_slippery=False)


def agreed_terms():
    """All that is known in advance: a step ends on the same square or the next, and the goal holds on."""
    rows, columns = np.divmod(np.arange(SIDE**2), SIDE)
    near = abs(rows[:, None] - rows) + abs(columns[:, None] - columns) <= 1
    near[-1, :-1] = False
    model = tabular_model(states=SIDE**2, actions=4, horizon=HORIZON, support=near)
    # Everyone knows that the goal is the aim. A large epsilon keeps this example short.
    rewards = np.zeros((SIDE**2, 4))
    rewards[-1] = 1
    return Terms(model, epsilon=8.0, public_rewards=rewards, batch=20)


def serve(connection, saved):
    server = Server.load(saved) if saved.exists() else Server(agreed_terms())
    while True:
        request, text = connection.recv()
        if request == "briefing":
            connection.send(server.briefing())
        elif request == "message":
            try:
                connection.send(server.receive(text))
            except UsageError as error:
                connection.send(f"refused: {error}")
        elif request == "save":
            server.save(saved)
            connection.send(server.users)


def play(lake, agent, briefing):
    """One user's episode. Only the noisy message leaves this function."""
    state, _ = lake.reset()
    agent.start(briefing, state)
    for _ in range(HORIZON):
        state, reward, ended, _, _ = lake.step(agent.act())
        agent.observe(state, reward)
        if ended:
            break
    return agent.release()


def run_until_killed(saved, users):
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=serve, args=(theirs, saved), daemon=True)
    process.start()
    theirs.close()

    def ask(request, text=None):
        ours.send((request, text))
        return ours.recv()

    lake, agent = make_lake(), Agent(agreed_terms())
    for _ in range(users):
        ask("message", play(lake, agent, ask("briefing")))
    print("A broken message is", ask("message", '{"values": [NaN]}'))
    print(f"Saved after {ask('save'):,} users, each {agent.terms.claim} under {agent.terms.privacy}.")
    process.kill()
    process.join()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "server.json")
        run_until_killed(saved, USERS // 2)
        run_until_killed(saved, USERS // 2)
        policy = Server.load(saved).policy()
    # The lake's own table is used only here, to mark the result.
    regret = from_gymnasium(make_lake(), horizon=HORIZON).regret(policy)
    print(f"The policy reaches the goal with chance {1 - regret:.2f}.")
