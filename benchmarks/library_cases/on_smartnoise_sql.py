"""Queries with smartnoise-sql, on a frame like examples/pandas_job/orders.csv.

The library spends its epsilon on each noisy value, so each query is given the share that its own
`get_privacy_cost` says adds up to (1, 1e-6).
"""

from functools import cache

import pandas as pd
import snsql

TABLE = {
    "max_ids": 2,
    "user": {"type": "int", "private_id": True},
    "country": {"type": "string"},
    "spend": {"type": "float", "lower": 0.0, "upper": 100.0},
}
METADATA = {"": {"shop": {"orders": TABLE}}}


@cache
def _privacy(query):
    example = pd.DataFrame({"user": [1], "country": ["US"], "spend": [1.0]})
    reader = snsql.from_df(example, privacy=snsql.Privacy(epsilon=1.0, delta=1e-6), metadata=METADATA)
    epsilon, delta = reader.get_privacy_cost(query)
    return snsql.Privacy(epsilon=1 / epsilon, delta=1e-6 * min(1e-6 / (delta or 1e-6), 1))


def _rows(orders, query):
    return snsql.from_df(orders, privacy=_privacy(query), metadata=METADATA).execute(query)[1:]


def total(orders):
    return _rows(orders, "SELECT COUNT(*) AS orders, SUM(spend) AS revenue FROM shop.orders")


def orders_by_country(orders):
    return dict(_rows(orders, "SELECT country, COUNT(*) AS orders FROM shop.orders GROUP BY country"))


def revenue_by_country(orders):
    return dict(_rows(orders, "SELECT country, SUM(spend) AS revenue FROM shop.orders GROUP BY country"))
