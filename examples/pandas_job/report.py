"""Buyers and revenue by country, with (1, 1e-6)-differential privacy for each user."""

import math

import pandas as pd

EPSILON, DELTA = 1.0, 1e-6
MAX_COUNTRIES, MAX_SPEND = 3, 100.0

BUYERS_SCALE = MAX_COUNTRIES / (EPSILON / 2)
REVENUE_SCALE = MAX_COUNTRIES * MAX_SPEND / (EPSILON / 2)
# A country that one user alone is in gets shown with a chance of at most DELTA / MAX_COUNTRIES.
THRESHOLD = math.ceil(1 + BUYERS_SCALE * math.log(MAX_COUNTRIES / (2 * DELTA)))


def by_country(orders: pd.DataFrame, rng) -> pd.DataFrame:
    totals = orders.groupby(["user", "country"], as_index=False)["spend"].sum()
    totals["spend"] = totals["spend"].clip(0, MAX_SPEND)
    kept = totals.sample(frac=1, random_state=rng).groupby("user").head(MAX_COUNTRIES)
    table = kept.groupby("country").agg(buyers=("user", "size"), revenue=("spend", "sum"))
    table["buyers"] = table["buyers"] + rng.laplace(scale=BUYERS_SCALE, size=len(table))
    table["revenue"] = table["revenue"] + rng.laplace(scale=REVENUE_SCALE, size=len(table))
    return table[table["buyers"] >= THRESHOLD]
