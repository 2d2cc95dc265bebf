"""A value means at scoring what it meant in training, whichever way it comes."""

import datetime
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest

import rankview
from rankview import DataError, Feature, FeatureConfig
from tests.support.models import sensitive_version

LISTS = 30
SIZE = 4
CATEGORICAL = ["flag", "half", "launched", "opens"]
POLARS_READS = {"infer_schema_length": None, "try_parse_dates": True}


def random_table(seed):
    """A synthetic table with a column of each kind that programs spell in several ways."""
    rng = np.random.default_rng(seed)

    def drawn(values, gaps=0.2):
        places = rng.integers(len(values), size=LISTS * SIZE)
        return [None if rng.random() < gaps else values[place] for place in places]

    days = [datetime.datetime(2024, 1, day) for day in rng.choice(range(1, 29), 3, replace=False)]
    return pd.DataFrame(
        {
            "qid": np.arange(LISTS).repeat(SIZE),
            "shop_id": rng.choice([1, 2, np.nan], LISTS).repeat(SIZE),
            "brand_id": drawn(rng.integers(-5, 99, 4).tolist()),
            "item_id": drawn([10**10, 15 * 10**11, *rng.integers(10**10, 10**15, 2).tolist()]),
            "flag": drawn([True, False]),
            "half": drawn([0.5, 1.0, 2.25]),
            "launched": drawn(days),
            "opens": drawn([datetime.time(8), datetime.time(9, 30)]),
            "colour": drawn(["red", "grün", "a,b", "1.10"]),
            "title": drawn(['a "red" tent', "blue, tall kettle", "two\nlines here"]),
            "in_stock": drawn([True, False]),
            "reviews": drawn(range(50)),
            "price": drawn(rng.random(9).round(3).tolist()),
            "updated": drawn([day + datetime.timedelta(hours=9) for day in days]),
            "label": drawn([0, 1], gaps=0),
        }
    )


def written_by_each(table, folder):
    arrow = pa.Table.from_pandas(table)
    writers = {
        "pandas.csv": lambda path: table.to_csv(path, index=False),
        "pandas.parquet": table.to_parquet,
        "pandas.jsonl": lambda path: table.to_json(
            path, orient="records", lines=True, date_format="iso"
        ),
        "polars.csv": pl.from_arrow(arrow).write_csv,
        "polars.parquet": pl.from_arrow(arrow).write_parquet,
        "polars.jsonl": pl.from_arrow(arrow).write_ndjson,
        "arrow.csv": lambda path: pyarrow.csv.write_csv(arrow, path),
    }
    for name, write in writers.items():
        write(str(folder / name))
    return [folder / name for name in writers]


def as_requests(model, rows):
    """Scores each list through JSON, as a client of the service would send it."""
    rows = json.loads(
        json.dumps(rows, default=lambda value: None if pd.isna(value) else str(value))
    )
    return np.concatenate([model.score(rows[n : n + SIZE]) for n in range(0, len(rows), SIZE)])


@pytest.mark.parametrize("seed", range(7))
def test_a_table_scores_the_same_by_path_as_a_frame_and_as_requests(tmp_path, seed):
    table = random_table(seed)
    paths = written_by_each(table, tmp_path)
    version = sensitive_version(paths[seed], tmp_path, categorical=CATEGORICAL)
    expected = pytest.approx(rankview.score(paths[seed], version).score.tolist(), abs=1e-5)

    frames = {
        "as made": table,
        "nullable": table.convert_dtypes(),
        "categories": table.astype({"brand_id": "category", "colour": "category"}),
        "read by pandas": pd.read_csv(tmp_path / "pandas.csv"),
        "read by Polars": pl.read_csv(tmp_path / "polars.csv", **POLARS_READS),
        "read by Arrow": pyarrow.csv.read_csv(
            tmp_path / "arrow.csv", parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True)
        ),
    }
    for name, data in {**{path.name: path for path in paths}, **frames}.items():
        assert rankview.score(data, version).score.tolist() == expected, name

    model = rankview.load_model(version)
    for name, frame in frames.items():
        by_list = [model.score(frame[n : n + SIZE]) for n in range(0, len(frame), SIZE)]
        assert np.concatenate(by_list).tolist() == expected, name
    assert as_requests(model, table.to_dict("records")).tolist() == expected


@pytest.mark.parametrize(
    "codes", [["00501", "02134"], ["0.50", "2.50"], ["1E3", "+4"], np.float32([0.1, 1.7])]
)
def test_codes_that_a_frame_reads_as_numbers_are_still_known(tmp_path, codes):
    table = pd.DataFrame({"qid": np.arange(18) // 2, "code": np.tile(codes, 9), "label": 0})
    table.to_csv(tmp_path / "a.csv", index=False)
    version = sensitive_version(table, tmp_path, categorical=["code"])
    expected = rankview.score(table, version).score
    assert expected.nunique() == 2
    assert rankview.score(pd.read_csv(tmp_path / "a.csv"), version).score.equals(expected)


def test_categories_that_only_look_alike_stay_apart(tmp_path):
    values = ["1.1", "1.10", "007", "7", "Red", "red"]
    rows = "".join(f"{query},{value},0\n" for query in range(9) for value in values)
    (tmp_path / "a.csv").write_text(f"qid,code,label\n{rows}")
    version = sensitive_version(tmp_path / "a.csv", tmp_path, categorical=["code"])
    model = rankview.load_model(version)
    scores = model.score([{"code": value} for value in values])
    assert len(set(scores)) == len(values)
    assert model.score([{"code": 7}, {"code": "7.0"}, {"code": " red"}]).tolist() == [
        scores[3],
        scores[3],
        scores[5],
    ]


@pytest.mark.parametrize("as_cell", [list, np.array])
def test_lists_that_a_csv_file_made_strings_are_lists_in_a_frame_too(tmp_path, as_cell):
    tags = [as_cell(tags) for tags in (["a", "b"], ["b"], ["c d", "a"])] * 9
    table = pd.DataFrame({"qid": np.arange(27) // 3, "tags": tags, "label": 0})
    table["vector"] = [as_cell([row / 4, 1.0]) if row % 5 else None for row in range(27)]
    table.to_csv(tmp_path / "a.csv", index=False)
    version = sensitive_version(tmp_path / "a.csv", tmp_path)
    expected = rankview.score(table, version).score
    read_back = pd.read_csv(tmp_path / "a.csv")
    for frame in (read_back, pyarrow.csv.read_csv(tmp_path / "a.csv")):
        assert rankview.score(frame, version).score.equals(expected)
    assert rankview.load_model(version).score(read_back[:3]).tolist() == expected[:3].tolist()


@pytest.mark.parametrize("other_id", ["query_id", "qid", "unused"])
def test_a_query_column_of_words_is_remembered(tmp_path, other_id):
    table = pd.DataFrame(
        {
            "search": ["red tent"] * 4 + ["a|b kettle"] * 4,
            other_id: [1, 1, 2, 2, 3, 3, 4, 4],
            "price": range(8),
            "label": 0,
        }
    )
    version = sensitive_version(table, tmp_path, query="search", ignore=[other_id])
    assert rankview.score(table, version).query_id.tolist() == table.search.tolist()


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y", "%d-%m-%y %H:%M"])
def test_the_order_of_day_and_month_is_remembered(tmp_path, spelling):
    days = pd.date_range("2024-02-01", periods=20)
    table = pd.DataFrame({"qid": 1 + np.arange(20) // 5, "added": days.strftime(spelling)})
    table.assign(label=0).to_csv(tmp_path / "a.csv", index=False)
    model = rankview.load_model(sensitive_version(tmp_path / "a.csv", tmp_path))
    expected = model.score([{"added": day} for day in days[1:3]]).tolist()
    assert model.score(table[1:3]).tolist() == expected
    assert (
        model.score([{"added": table.added[1]}, {"added": "2024-02-03T00:00:00Z"}]).tolist()
        == expected
    )

    other_order = "02/13/2024" if spelling.startswith("%d") else "13/02/2024"
    with pytest.raises(DataError, match="document 2, 'added': .* first, as the config has it"):
        model.score([{"added": table.added[1]}, {"added": other_order}])


def test_a_given_config_learns_the_order_of_day_and_month(convert, tmp_path):
    config = FeatureConfig(examples=[Feature("added", "int64", length=1)])
    convert("qid,added\n1,01/02/2024\n1,13/02/2024\n", features=config)
    assert convert.config.examples[0].date_order == "day_first"
    assert (tmp_path / "out/features.yaml").read_text().startswith("version: 3")


def test_a_catalogue_column_stays_with_the_documents_however_it_is_spelled(tmp_path):
    catalogue = pd.DataFrame({"doc_id": range(12), "Aisle": np.arange(12) // 6 * 3})
    catalogue.to_csv(tmp_path / "catalogue.csv", index=False)
    table = pd.DataFrame({"qid": np.arange(60) // 6, "doc_id": np.arange(60) % 12, "label": 0})
    version = sensitive_version(
        table, tmp_path, documents=tmp_path / "catalogue.csv", categorical=["aisle"]
    )
    first, second = rankview.load_model(version).score([{"aisle": 0}, {"aisle": 3}])
    assert first != second
