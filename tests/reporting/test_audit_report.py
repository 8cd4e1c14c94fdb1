import json
import math

import numpy as np
import pytest
from markdown_it import MarkdownIt

from madp_audit.claims import GaussianDP, ZeroConcentratedDP
from madp_audit.mechanisms import Additive, Gaussian, Laplace, RandomizedResponse, Uniform
from madp_audit.reporting.audit_charts import profile_chart, tradeoff_chart
from madp_audit.reporting.audit_report import write_audit_report
from madp_audit.verification import audit

MARKUP = "<img src=x onerror=alert(1)></pre>'\"[link](x) | **b** $x$"
LAPLACE = Additive(Laplace(1.0), 1.0)


def run(mechanism, samples=3000, **given):
    return audit(mechanism, samples=samples, rng=0, workers=1, **{"floats": "skip", **given})


def laplace(x, rng, size):
    return x + rng.laplace(size=size)


@pytest.fixture(scope="module")
def results():
    return {
        "verified": run(LAPLACE, epsilon=1.0, floats="report", samples=20_000),
        "violated": run(Additive(Uniform(2.0), 1.0), epsilon=1.0),
        "misdeclared": run(laplace, epsilon=3.0, declared=Additive(Laplace(2.0), 1.0)),
        "inconclusive": run(laplace, epsilon=900.0, pairs=[(0, 1)]),
        "not_refuted": run(laplace, claim=GaussianDP(2.0), pairs=[(0, 1)]),
    }


@pytest.mark.slow
def test_every_verdict_is_said_in_words(results, tmp_path, open_page):
    path = write_audit_report(tmp_path, results, title="T", command="c", remarks={"lost": "It crashed."})
    claims = json.loads((tmp_path / "report.json").read_text())["claims"]
    assert [(row["id"], row["verdict"]) for row in claims] == [(name, name) for name in results]
    page = open_page(path)
    badges = page.locator(".headline .badge").all_inner_texts()
    assert [badge[2:] for badge in badges] == [name.replace("_", " ") for name in results]
    assert len({badge[0] for badge in badges}) == len(results)
    assert "floating-point bits leak" in page.locator(".headline").first.inner_text()
    assert "1 not audited" in page.locator(".summary").inner_text()
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 4 * len(
        results
    )


@pytest.mark.slow
def test_users_text_stays_text_and_fits_a_phone(tmp_path, open_page):
    result = run(lambda x: x, epsilon=1.0, pairs=[(MARKUP, "w" * 5000 + "\x1b\u202e")], samples=200)
    title, remarks = f"{MARKUP}\u202e", {MARKUP: MARKUP, f"{MARKUP}2": MARKUP}
    path = write_audit_report(tmp_path, {MARKUP: result}, title=title, command=MARKUP, remarks=remarks)

    page = open_page(path, width=360)
    assert page.locator("h1").inner_text() == MARKUP + r"\u202e"
    assert page.locator(".headline a").inner_text() == page.locator("#reproduce pre").inner_text() == MARKUP
    assert page.locator("img:not(figure > img), script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    rendered = MarkdownIt("commonmark").enable("table").render((tmp_path / "report.md").read_text())
    assert "<img" not in rendered
    assert "<a " not in rendered
    assert json.loads((tmp_path / "report.json").read_text())["claims"][0]["id"] == MARKUP


def test_nothing_to_report_is_still_a_page(tmp_path):
    assert "none" in write_audit_report(tmp_path, {}, title="T", command="c").read_text()


@pytest.mark.parametrize(
    "claim", [{"epsilon": 0.0}, {"claim": ZeroConcentratedDP(0.1)}, {"epsilon": 1, "delta": 1e-30}]
)
def test_what_the_audit_reaches_is_inside_what_is_proved(claim):
    result = run(Additive(Gaussian(1.0), 1.0), early_stop=False, alpha=1e-4, **claim)
    _, proved, audited = tradeoff_chart(result).series
    assert np.all(audited.y >= np.interp(audited.x, proved.x, proved.y) - 1e-12)
    assert np.max(1 - audited.x - audited.y) > 0.005
    _, _, refuted = profile_chart(result).series
    assert all(delta <= result.profile.delta(at) for at, delta in zip(refuted.x, refuted.y, strict=True))


@pytest.mark.parametrize("epsilon", [1.0, 3.0])
def test_the_true_trade_off_lies_between_the_drawn_lines_at_every_rate(epsilon):
    result = run(RandomizedResponse(epsilon), epsilon=epsilon, alpha=1e-4)
    rates = np.linspace(0, 1, 10_007)[1:]
    truth = np.maximum(1 - math.exp(epsilon) * rates, math.exp(-epsilon) * (1 - rates))
    claimed, proved, audited = (np.interp(rates, line.x, line.y) for line in tradeoff_chart(result).series)
    np.testing.assert_allclose(claimed, truth, atol=1e-12)
    assert np.all(proved <= truth + 1e-12)
    assert np.all(truth <= audited + 1e-12)
    assert np.mean(truth - proved) < 0.002


@pytest.mark.slow
@pytest.mark.parametrize("mechanism", [laplace, LAPLACE])
def test_an_epsilon_near_the_largest_float_is_still_drawn(mechanism, tmp_path):
    result = run(mechanism, samples=300, epsilon=1e308, pairs=[(0, 1)])
    assert "1e+308" in write_audit_report(tmp_path, {"a": result}, title="t", command="c").read_text("utf-8")
