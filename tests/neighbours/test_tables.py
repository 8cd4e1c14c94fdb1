from random import Random

import numpy as np
import pandas as pd
import pytest

import madp_audit
from madp_audit import AddRemove, Numbers, PerUser, Replace, UsageError
from madp_audit.sources.logs.frames import read_frame
from madp_audit.verification.pair_text import pair_text


def orders(rows=60, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "user": rng.integers(0, 25, rows),
            "country": rng.choice(["DE", "NA", "US"], rows),
            "spend": rng.uniform(1, 90, rows).round(2),
        }
    )


def awkward():
    frame = orders()
    return frame.assign(
        user=frame["user"].map("u{:03d}".format),
        country=frame["country"].astype("category"),
        spend=frame["spend"].astype("float32"),
        items=pd.array([None, *range(59)], dtype="Int16"),
        paid=frame["spend"] > 40,
        day=pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta(np.arange(60) % 7, unit="D"),
    )


TABLES = {
    "plain": orders,
    "awkward": awkward,
    "indexed": lambda: orders().set_index("user"),
    "narrow users": lambda: orders().astype({"user": "int8"}),
}


def as_rows(frame):
    return [tuple(map(repr, row)) for row in frame.reset_index(drop=not frame.index.name).to_numpy(object)]


def differ_as_stated(kind, pair):
    """By plain lists of rows, apart from the relation's own test."""
    fewer, more = sorted(map(as_rows, pair), key=len)
    if kind is Replace:
        return len(fewer) == len(more) and sum(a != b for a, b in zip(fewer, more, strict=True)) == 1
    if kind is AddRemove:
        return any(more[:i] + more[i + 1 :] == fewer for i in (0, len(fewer), *range(len(more))))
    extra = {row[0] for row in more} - {row[0] for row in fewer}
    return len(extra) == 1 and [row for row in more if row[0] not in extra] == fewer


@pytest.mark.parametrize("kind", [AddRemove, Replace, PerUser])
@pytest.mark.parametrize("name", TABLES)
def test_every_offered_pair_is_two_neighbouring_frames_like_the_table(kind, name):
    base = TABLES[name]()
    before, relation, rng = base.copy(), kind(base=base, max_size=130), Random(0)
    pairs = relation.pairs()[:14]
    pairs += filter(None, [relation.varied(pair, rng) for pair in pairs[:6]])
    pairs += [next(relation.simpler(pairs[8]))]
    assert len(pairs) > 15
    for pair in pairs:
        assert differ_as_stated(kind, pair)
        for frame in pair:
            assert frame.dtypes.to_dict() == base.dtypes.to_dict()
            assert frame.index.names == base.index.names
    assert any(len(pair[1]) == len(base) for pair in pairs), "the table itself is tried"
    pd.testing.assert_frame_equal(base, before)


def test_declared_values_reach_past_the_table_and_others_do_not():
    base = orders()
    inferred, declared = (PerUser(values, base=base).pairs() for values in (None, Numbers(-500, 500)))
    assert max(pair[1]["spend"].abs().max() for pair in inferred) == base["spend"].max()
    assert max(pair[1]["spend"].abs().max() for pair in declared) == 500
    assert {country for pair in declared for country in pair[1]["country"]} == {"DE", "NA", "US"}


def test_frames_that_differ_by_more_are_no_neighbours():
    base = orders()
    relation, first, second = PerUser(base=base), *base["user"].unique()[:2]
    without = base[base["user"] != first]
    assert relation.are_neighbours(base, without)
    assert not relation.are_neighbours(base, without[without["user"] != second])
    assert not relation.are_neighbours(base, without.assign(spend=without["spend"].iloc[::-1].to_numpy()))
    assert not relation.are_neighbours(base, without.astype({"spend": "float32"}))
    assert not relation.are_neighbours(base, base.iloc[1:])  # that user has other rows


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: PerUser(base=orders().rename(columns={"user": "id"})), "no column 'user'"),
        (lambda: PerUser(base=orders().assign(user=np.nan)), "no user"),
        (lambda: PerUser(base=orders(), max_records=1), "more than max_records"),
        (lambda: AddRemove(base=orders()[:0]), "from 1 to"),
        (lambda: AddRemove(base=[1, 2]), "must be a pandas DataFrame"),
        (lambda: AddRemove({"spent": Numbers(0, 1)}, base=orders()), "spend"),
        (lambda: AddRemove({"user": ["a"]}, base=orders()), "cannot hold"),
        (lambda: AddRemove(base=orders().assign(tags=[["a"]] * 60)), "single values"),
        (lambda: AddRemove(), "needs values, or a base"),
    ],
)
def test_a_wrong_table_is_refused_with_its_cause(make, cause):
    with pytest.raises(UsageError, match=cause):
        make()


def clipped_rows(frame, rng):
    return frame["spend"].clip(0, 50).sum() + rng.laplace(scale=50)


@pytest.mark.slow
def test_a_witness_shows_the_difference_first_and_replays_with_its_dtypes(tmp_path):
    base = awkward()
    found = madp_audit.trace(clipped_rows, epsilon=1, neighbours=PerUser(base=base), budget=1, rng=0)
    assert found.verdict == "overspent"
    assert "rows more" in str(found)
    assert any("holds rows" in note for note in found.notes)
    found.witness.save(tmp_path / "witness.json")

    def same_dtypes(frame, rng):
        assert frame.dtypes.to_dict() == base.dtypes.to_dict()
        return clipped_rows(frame, rng)

    assert madp_audit.replay(tmp_path / "witness.json", same_dtypes).verdict == "overspent"


@pytest.mark.parametrize(
    ("first", "second", "shown"),
    [
        ([0] * 500, [0] * 250 + [77] + [0] * 250, "77"),
        ([0] * 500, [0] * 250 + [77] + [0] * 249, "position 250"),
        (np.zeros((300, 2)), np.insert(np.zeros((299, 2)), 150, 77, axis=0), "77"),
        ({"rows": [0] * 500, "k": 1}, {"rows": [0] * 250 + [77] + [0] * 250, "k": 1}, "x['rows']"),
        ("a" * 500, "a" * 250 + "XY" + "a" * 248, "XY"),
    ],
)
def test_a_long_pair_is_shown_by_its_difference(first, second, shown):
    text = pair_text((first, second))
    assert shown in text
    assert len(text) < 500


@pytest.mark.parametrize(
    "content",
    [
        b"user,country,spend\n1,NA,1.5\n2,DE,\n",
        "\ufeffuser;country;spend\r\n1;NA;1,5\r\n2;DE;\r\n\r\n".encode(),
        "user\tcountry\tspend\n1\tNA\t1.5\n2\tDE\tNA\n".encode("utf-16"),
        b',user,country,spend\n0,1,"NA",1.5\n1,2,DE,\n',
        b"user,country,spend\n1,NA,1.5\n2,DE,n/a\n",
    ],
)
def test_a_table_is_read_as_people_save_it(content, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    expected = pd.DataFrame({"user": [1, 2], "country": ["NA", "DE"], "spend": [1.5, np.nan]})
    pd.testing.assert_frame_equal(read_frame(tmp_path / "t.csv"), expected)


def test_a_parquet_table_keeps_its_dtypes(tmp_path):
    awkward().to_parquet(tmp_path / "t.parquet")
    assert read_frame(tmp_path / "t.parquet").dtypes.to_dict() == awkward().dtypes.to_dict()


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "t.csv"), (b"a,b\n", "records below"), (b"a,b\n1,2\n1,2,3\n", "line 3"), (b"PAR1xx", "damaged")],
)
def test_a_damaged_table_is_refused(content, cause, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        read_frame(tmp_path / "t.csv")


def distinct_values(records, rng, bounds_first):
    def one_each(pairs):
        return dict(pairs[i] for i in rng.permutation(len(pairs))).items()

    if not bounds_first:
        records = [(user, value) for value, user in one_each([(value, user) for user, value in records])]
    return len({value for _, value in one_each(records)}) + rng.laplace()


@pytest.mark.slow
@pytest.mark.parametrize(("bounds_first", "verdict"), [(False, "violated"), (True, "not_refuted")])
def test_the_search_finds_a_user_whose_values_others_share(bounds_first, verdict):
    relation = PerUser(Numbers(0, 500, integer=True), max_size=120)
    found = madp_audit.audit(
        lambda x, rng: distinct_values(x, rng, bounds_first),
        epsilon=1,
        neighbours=relation,
        samples=5000,
        alpha=1e-4,
        rng=0,
    )
    assert found.verdict == verdict


@pytest.mark.parametrize(("norm", "ratio"), [("l1", 0.45 / 0.4), ("linf", 0.5 / 0.4)])
def test_listed_outputs_verify_integer_queries(norm, ratio):
    def noisy_bit(answers, rng, size):
        return (rng.random(size) < 0.4 + 0.05 * sum(answers)).astype(int)

    relation = madp_audit.Queries(2, norm=norm, low=0, high=2, integer=True)
    found = madp_audit.audit(noisy_bit, epsilon=0.35, neighbours=relation, outputs=[0, 1], rng=0)
    # The ends of the domain have a ratio of 0.6 / 0.4, but they are no neighbours.
    assert found.verdict == "verified"
    assert np.log(ratio) <= found.epsilon_upper <= np.log(ratio) + 0.08
