import numpy as np

import learners
from madp_audit.maldp.releases.sharing import RewardMessage, read_out


def test_a_neighbour_reads_every_reward(trained):
    training = trained(noise="gaussian")
    readout = read_out(training.aux[0], training.environments[0])
    assert readout.rewards_read == readout.features_read == readout.messages == 9 * 4 * 2


def test_the_audited_messages_differ_by_the_reward_and_not_by_the_public_state(trained):
    training = trained(noise="gaussian")
    message = RewardMessage(training.aux[0], (0,))
    first, second = message.worst_pair(training.environments[0])
    assert [key for key in first if first[key] != second[key]] == ["rewards"]
    features = message.aux.model.reward_features[first["state"], first["action"]]
    np.testing.assert_allclose(message(second) - message(first), message.aux.step_size * features)


def test_a_noisy_message_gives_no_reward_away(trained, monkeypatch):
    training, step, rng = trained(noise="gaussian"), learners.gradient_step, np.random.default_rng(0)
    monkeypatch.setattr(learners, "gradient_step", lambda *given: rng.normal(step(*given), 10))
    readout = read_out(training.aux[0], training.environments[0])
    assert readout.rewards_read == 0
    assert readout.features_read < readout.messages / 2
