import json
import math

import numpy as np
import pytest
from scipy import optimize, stats

from madp_audit.documents import to_text
from madp_audit.errors import UsageError
from madp_audit.maldp.ledger import UNLIMITED, ledger_of
from madp_audit.maldp.releases.guarantees import law_of
from madp_audit.maldp.releases.pairs import ALL_AGENTS, worst_pair


def test_laplace_episodes_add_up_and_the_entries_cover_the_worst_pair(trained):
    training = trained(noise="laplace", rewards="public")
    ledger = ledger_of(training, episodes=(1, 7))
    assert [total.everything.epsilon for total in ledger.totals] == pytest.approx([1, 7])
    assert {entry.channel for entry in ledger.entries} == {"matrix", "vector"}
    worst = worst_pair(training.aux[0], training.environments[0], ALL_AGENTS).distance
    assert worst <= sum(entry.spend.epsilon for entry in ledger.entries) < 2 * worst
    assert [entry.spend.epsilon for entry in ledger.entries if entry.step == 5] == [0] * 4


def test_gaussian_episodes_compose_as_the_closed_form_says(trained):
    training = trained(rewards="private")
    mu = math.sqrt(10) / law_of(training.aux[0]).scale

    def excess(epsilon):
        tails = stats.norm.cdf(np.array([mu, -mu]) / 2 - epsilon / mu)
        return tails[0] - math.exp(epsilon) * tails[1] - 1e-5

    ledger = ledger_of(training, episodes=(10,))
    assert ledger.totals[0].everything.epsilon == pytest.approx(optimize.brentq(excess, 0, 20), rel=1e-6)
    assert all(0 < entry.spend.epsilon < 1 for entry in ledger.entries if entry.channel == "reward")


def test_rewards_shared_without_noise_make_the_total_infinite(trained):
    ledger = ledger_of(trained(noise="gaussian"))
    assert ledger.totals[0].releases.epsilon <= 1
    assert {total.everything for total in ledger.totals} == {UNLIMITED}
    assert json.loads(to_text(ledger.to_json()))["totals"][0]["everything"]["epsilon"] == "inf"
    assert str(ledger).splitlines()[-1].split()[::2] == ["100", "inf"]


def test_uniform_noise_spends_delta(trained):
    ledger = ledger_of(trained(noise="uniform", delta=0.01, rewards="public"), episodes=(3,))
    assert ledger.totals[0].everything.delta == pytest.approx(1 - 0.99**3, rel=1e-3)
    assert str(ledger).startswith("Delta at epsilon = 0") and "delta 0.029" in str(ledger)


def test_no_noise_has_no_ledger(trained):
    with pytest.raises(UsageError, match="without noise"):
        ledger_of(trained(noise="none"))


def test_a_large_model_gets_entries_that_are_safe_and_not_far_off(trained, monkeypatch):
    training = trained(noise="laplace", rewards="private")
    exact = np.array([entry.spend.epsilon for entry in ledger_of(training).entries])
    monkeypatch.setattr("madp_audit.maldp.ledger._MAX_PAIRED", 10)
    monkeypatch.setattr("madp_audit.maldp.releases.pairs._CHUNK_ENTRIES", 5000)
    boxed = np.array([entry.spend.epsilon for entry in ledger_of(training).entries])
    assert np.all((exact <= boxed * (1 + 1e-12)) & (boxed <= 5 * exact))
