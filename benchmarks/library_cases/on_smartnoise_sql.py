"""Queries with smartnoise-sql, on a frame like examples/pandas_job/orders.csv.

The library spends its epsilon on each noisy value, so each query is given the share that its own
`get_privacy_cost` says adds up to (1, 1e-6).
"""

from functools import cache

import pandas as pd
import snsql

COLUMNS = {"country": {"type": "string"}, "spend": {"type": "float", "lower": 0.0, "upper": 100.0}}
TABLES = {
    "user": {"max_ids": 2, "user": {"type": "int", "private_id": True}, **COLUMNS},
    "row": {"row_privacy": True, "user": {"type": "int"}, **COLUMNS},
}
TOTAL = "SELECT COUNT(*) AS orders, SUM(spend) AS revenue FROM shop.orders"
BY_COUNTRY = "SELECT country, SUM(spend) AS revenue FROM shop.orders GROUP BY country"


def _reader(orders, unit, epsilon, delta):
    metadata = {"": {"shop": {"orders": TABLES[unit]}}}
    return snsql.from_df(orders, privacy=snsql.Privacy(epsilon=epsilon, delta=delta), metadata=metadata)


@cache
def _shares(query, unit):
    example = pd.DataFrame({"user": [1], "country": ["US"], "spend": [1.0]})
    epsilon, delta = _reader(example, unit, 1.0, 1e-6).get_privacy_cost(query)
    return 1 / epsilon, 1e-6 * min(1e-6 / (delta or 1e-6), 1)


def _rows(orders, query, unit):
    return _reader(orders, unit, *_shares(query, unit)).execute(query)[1:]


def total(orders):
    return _rows(orders, TOTAL, "user")


def revenue_by_country(orders):
    return dict(_rows(orders, BY_COUNTRY, "user"))


def total_per_row(orders):
    return _rows(orders, TOTAL, "row")


def revenue_by_country_per_row(orders):
    return dict(_rows(orders, BY_COUNTRY, "row"))
