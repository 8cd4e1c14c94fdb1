"""Counts and sums by country with pipeline-dp, on a frame like examples/pandas_job/orders.csv."""

import pipeline_dp
from pipeline_dp import Metrics

COUNTRIES = ["US", "DE", "IN", "BR"]


def _aggregate(orders, metrics, public=None, **bounds):
    budget = pipeline_dp.NaiveBudgetAccountant(total_epsilon=1.0, total_delta=1e-6)
    columns = pipeline_dp.DataExtractors(lambda row: row[0], lambda row: row[1], lambda row: row[2])
    settings = pipeline_dp.AggregateParams(metrics=metrics, max_partitions_contributed=2, **bounds)
    rows = orders[["user", "country", "spend"]].to_numpy(object).tolist()
    engine = pipeline_dp.DPEngine(budget, pipeline_dp.LocalBackend())
    result = engine.aggregate(rows, settings, columns, public)
    budget.compute_budgets()
    return {country: list(values) for country, values in result}


def sums_of_listed_countries(orders):
    bounds = {"max_contributions_per_partition": 2, "min_value": 0, "max_value": 100}
    return dict(sorted(_aggregate(orders, [Metrics.COUNT, Metrics.SUM], COUNTRIES, **bounds).items()))


def sums_in_the_order_returned(orders):
    bounds = {"max_contributions_per_partition": 2, "min_value": 0, "max_value": 100}
    return list(_aggregate(orders, [Metrics.COUNT, Metrics.SUM], COUNTRIES, **bounds).items())


def buyers_of_selected_countries(orders):
    return dict(
        sorted(_aggregate(orders, [Metrics.PRIVACY_ID_COUNT], max_contributions_per_partition=1).items())
    )
