"""The age of a date, and whether two categories are equal."""

import time

import numpy as np
import pytest

import rankview
from rankview import Feature, FeatureConfig
from rankview.features import MISSING_INTEGER, age_feature, equality_feature, log_feature
from rankview.records import BatchDecoder
from rankview.tables import ComputedFeatures
from tests.support.lists import column

TABLE = (
    "qid,shown,usual_brand,device,brand,listed,created_at,sold,label\n"
    "1,2026-03-11 12:00,alder,phone,alder,2026-03-01,1772323200000,1772323200,1\n"
    "1,2026-03-11 12:00,alder,phone,birch,,1772409600000,1772323201,0\n"
    "2,2026-03-12 00:00,,desk,alder,1966-03-12,1772323200000,1772323202,0\n"
    "2,2026-03-12 00:00,,desk,birch,2026-03-13,1772323200000,1772323203,1\n"
)


def computed(config):
    return [feature.name for feature in config.examples if feature.computed]


def test_date_gives_an_age_and_shared_categories_an_equality(convert):
    lists = convert(TABLE, time="shown")
    assert computed(convert.config) == ["listed_age", "created_at_age", "brand_is_usual_brand"]
    np.testing.assert_equal(column(lists, "listed_age"), [[10.5], [np.nan], [21915], [-1]])
    assert column(lists, "created_at_age") == [[10.5], [9.5], [11], [11]]
    np.testing.assert_equal(column(lists, "brand_is_usual_brand"), [[1], [0], [np.nan], [np.nan]])
    convert(TABLE)
    assert computed(convert.config) == ["brand_is_usual_brand"]


def test_unrelated_numbers_and_flags_are_not_compared(tmp_path):
    rows = np.arange(40)
    flags = np.array(["yes", "no"])
    table = {
        "qid": rows // 4,
        "user_id": rows // 4,
        "member": flags[rows // 4 % 2],
        "liked": [[f"g{row // 4}", "g1"] for row in rows],
        "shop_id": rows % 7,
        "in_stock": flags[rows % 2],
        "genres": [[f"g{row % 9}"] for row in rows],
    }
    assert computed(rankview.convert(table, tmp_path / "out").config) == ["genres_is_liked"]


@pytest.mark.parametrize("is_time_of_query", [True, False])
def test_graph_computes_what_the_arrays_do(is_time_of_query):
    from rankview.decoders import decode_elwc
    from rankview.exports.saved_model._computed import ComputedInGraph

    when = [log_feature("when", "time", "int64")]
    context = [Feature("liked", "string"), Feature("size", "int64", -1, 1, role="categorical")]
    examples = [
        Feature("tags", "string"),
        Feature("fits", "int64", role="categorical"),
        Feature("date", "int64", -1, 1),
        age_feature("date", ()),
        equality_feature("liked", "tags", ()),
        equality_feature("size", "fits", ()),
    ]
    (context if is_time_of_query else examples).extend(when)
    config = FeatureConfig(context, examples)
    random = np.random.default_rng(0)

    def some(values, most):
        return random.choice(values, random.integers(most + 1)).tolist()

    def a_time(is_wanted):
        times = [1_772_323_200, 1_772_400_000_000, MISSING_INTEGER]
        return {"when": some(times, 1)} if is_wanted else {}

    def a_document():
        dates = [-86_400, 1_700_000_000, 1_700_000_000_000_000]
        values = {
            "tags": some(["a", "b", "c", ""], 2),
            "fits": some([1, 2], 2),
            "date": some(dates, 1),
        }
        return values | a_time(not is_time_of_query)

    records = []
    for _ in range(80):
        of_query = {"liked": some(["a", "b"], 2), "size": some([1, 2], 1)} | a_time(
            is_time_of_query
        )
        documents = [a_document() for _ in range(random.integers(4))]
        records.append(rankview.serialize_elwc(config, documents, context=of_query))

    in_graph = ComputedInGraph(config)
    tensors = in_graph(decode_elwc(in_graph.of_records, records))
    batch = ComputedFeatures(config).filled(BatchDecoder(config).decode_bytes(records))
    for name in computed(config):
        assert len(set(batch.values(name).astype(str))) >= 3
        np.testing.assert_allclose(tensors[name].flat_values, batch.values(name), rtol=1e-4)
    age_now = (time.time() - 1_700_000_000) / 86_400
    assert np.isclose(batch.values("date_age"), age_now, atol=0.01).any()
