"""Files as warehouses, Spark, pandas and spreadsheets write them, and the values in them."""

import bz2
import datetime
import decimal
import gzip
import io
import json
import lzma
import random
import zipfile
import zlib

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import rankview
from rankview import DataError, Feature, FeatureConfig, UsageError
from tests.support.environment import python
from tests.support.lists import column, lists_in

TEXT = "qid,city,label\n1,Köln,1\n1,Oslo,0\n"
CITIES = [["Köln"], ["Oslo"]]


def zipped(data, names=("a",)):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return packed.getvalue()


PACKERS = {
    "gzip": gzip.compress,
    "zlib": zlib.compress,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": zipped,
}


def written(write, table):
    file = io.BytesIO()
    write(table, file)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def arrow_stream(table, file):
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)


@pytest.mark.parametrize("seed", range(8))
def test_random_table_gives_the_same_lists_in_every_format(convert, tmp_path, seed):
    rng = random.Random(seed)
    makers = {
        "count": lambda: rng.randrange(-(10**12), 10**12),
        "ratio": lambda: rng.randrange(-999, 999) / 8 + 1 / 16,
        "word": lambda: rng.choice(
            ["é", "a,b", 'say "x"', "two\nlines", "東京", "a;b|c", "tab\tbed"]
        ),
        "is_new": lambda: rng.random() < 0.5,
        "seen": lambda: (
            datetime.datetime(2024, 1, 1) + datetime.timedelta(seconds=rng.randrange(10**8))
        ),
        "shop_id": lambda: f"0{rng.randrange(99)}",
    }
    makers = dict(rng.sample(sorted(makers.items()), rng.randint(3, 6)))
    rows = [
        {"qid": f"q{rng.randrange(6)}", "label": rng.randrange(3)}
        | {name: make() if not n or rng.random() < 0.8 else None for name, make in makers.items()}
        for n in range(40)
    ]
    table = pa.Table.from_pylist(rows)
    frame = pd.DataFrame(rows, dtype=object)
    by_query = {}
    for row in rows:
        document = {name: value for name, value in row.items() if name != "qid"}
        by_query.setdefault(row["qid"], []).append(document)
    nested = [{"qid": query, "documents": documents} for query, documents in by_query.items()]
    csv = frame.to_csv(index=False)
    files = [
        *((pack(csv.encode()), {}) for pack in PACKERS.values()),
        *((frame.to_csv(index=False, sep=mark), {}) for mark in ",;\t|"),
        (frame.to_csv(index=False, sep="^"), {"delimiter": "^"}),
        (frame.to_csv(index=False, header=False), {"columns": list(frame)}),
        (csv.encode("utf-16"), {"encoding": "utf-16"}),
        ("\n".join(json.dumps(row, default=str) for row in rows), {}),
        ("\n".join(json.dumps(record, default=str) for record in nested), {}),
        (json.dumps(rows, default=str), {}),
        *(
            (written(write, table), {})
            for write in (pq.write_table, pyarrow.feather.write_feather, arrow_stream)
        ),
        (workbook(data=[list(frame), *(list(row.values()) for row in rows)]), {}),
    ]

    def stored(value):
        if isinstance(value, datetime.datetime):
            return value.replace(tzinfo=datetime.timezone.utc).timestamp()
        return value

    expected = [
        {
            "context": {"qid": [record["qid"]]},
            "examples": [
                {k: [stored(v)] for k, v in row.items() if v is not None}
                for row in record["documents"]
            ],
        }
        for record in nested
    ]
    config = rankview.convert(table, tmp_path / "memory").config
    assert lists_in(tmp_path / "memory") == expected
    for content, options in files:
        assert convert(content, "data", **options) == expected, content
        assert convert.config == config, content


@pytest.mark.parametrize("name", PACKERS)
def test_cut_off_archive_is_refused(convert, name):
    with pytest.raises(DataError, match="data.csv: the compressed file is cut off or damaged"):
        convert(PACKERS[name](TEXT.encode() * 9)[:-6])


def test_zip_of_several_files_is_refused(convert):
    with pytest.raises(DataError, match=r"holds 2 files \(a, b\)"):
        convert(zipped(TEXT, "ab"))


@pytest.mark.parametrize(
    "name", ["XGB_score", "hba1c", "x^2", "BZh9", "PK", "ARROW1", "[x]", "FEA1"]
)
def test_header_is_not_taken_for_a_signature(convert, name):
    assert column(convert(f"{name},qid\n0.5,1\n1.5,1\n", "data"), name) == [[0.5], [1.5]]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_error_names_the_option_for_the_encoding(convert, encoding):
    with pytest.raises(DataError, match="not UTF-8.*encoding="):
        convert(TEXT.encode(encoding))
    assert column(convert(TEXT.encode(encoding), encoding=encoding), "city") == CITIES
    with pytest.raises(DataError, match="the text is not ascii"):
        convert(TEXT.encode(encoding), encoding="ascii")
    with pytest.raises(UsageError, match="no encoding 'klingon'"):
        convert(TEXT, encoding="klingon")


def test_error_names_the_option_for_the_delimiter(convert):
    with pytest.raises(DataError, match="delimiter="):
        convert(TEXT.replace(",", " "))
    assert column(convert(TEXT.replace(",", " "), delimiter=" "), "city") == CITIES


def test_workbook_with_a_title_and_several_sheets(convert, caplog):
    rows = [
        ["Judgments"],
        [],
        ["qid", "city", "took", "label"],
        [1.0, "Köln\n", datetime.time(0, 1), 1],
        [1, "Oslo", None, -1],
    ]
    content = workbook(notes=[["Read me"]], Data=rows[:4], wrong=rows)
    with pytest.raises(DataError, match="no rows"):
        convert(content, "a.xlsx")
    assert "read the sheet 'notes', and not 'Data', 'wrong'. `sheet=`" in caplog.text
    (record,) = convert(content, "a.xlsx", sheet="data")
    assert record["context"] == {"qid": ["1"]}
    assert column([record], "took") == [[60]]
    with pytest.raises(DataError, match="row 5, column 'label'"):
        convert(content, "a.xlsx", sheet="wrong")
    with pytest.raises(DataError, match="Did you mean 'Data'"):
        convert(content, "a.xlsx", sheet="Dta")


@pytest.mark.parametrize("path", ["-", "/dev/stdin"])
def test_standard_input(path):
    printed = python("-m", "rankview", "cat", path, input=TEXT).stdout
    assert column([json.loads(printed)], "city") == CITIES


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1970-01-01 00:01:00 UTC", "1970-01-01 00:01:01.123456789 UTC"], [60, 61]),
        (["1970-01-01 00:01:00 -0700", "1970-01-01 01:00:00.5 +01:00"], [25260, 0]),
        (["1970-01-01T00:00:01.000000001", "1970-01-02"], [1, 86400]),
        (["1970-01-01 00:00:00 -0700 MST", "1970-01-01 00:00:00+00"], [25200, 0]),
        (["13.01.1970", "2.1.1970"], [12 * 86400, 86400]),
        (["13.01.70", "02.01.70"], [12 * 86400, 86400]),
        (["1.2.10", "2.3.11"], None),
        (["10.11.12", "1.10"], None),
        (["2024.1.10", "2024.2.1"], None),
        (["10.0.0.1", "10.0.0.2"], None),
        (["10-20-30", "1-2-30"], None),
        (["40/50/60", "10/20/30"], None),
    ],
)
def test_times_become_seconds_and_codes_stay_text(convert, cells, values):
    lists = convert("qid,x\n" + "".join(f"q,{cell}\n" for cell in cells))
    assert column(lists, "x") == [[value] for value in values or cells]


@pytest.mark.parametrize("text", ['qid,x\n1,"38,40"\n1,"42,44"\n', "qid\tx\ty\n1\t38,40\t0.5\n"])
def test_comma_in_a_cell_is_a_question_unless_the_type_is_known(convert, text):
    with pytest.raises(DataError, match="'38,40' is not a number.*categorical="):
        convert(text)
    assert column(convert(text, categorical=["x"]), "x")[0] == ["38,40"]


def test_config_of_version_one_keeps_its_readings(convert):
    config = FeatureConfig(
        examples=[Feature("x", "float32", length=1), Feature("v", "int64", length=1)]
    )
    assert convert('qid,x,v\n1,"38,50",1.1.70\n', features=config)[0]["examples"] == [
        {"x": [38.5], "v": [0]}
    ]


def test_values_that_float32_would_merge_get_a_warning_and_stay_with_the_documents(convert, caplog):
    convert("qid,x\n1,1700000001.5\n1,1900000030.25\n")
    assert not caplog.text
    for cells in (("1700000001.5", "1700000030.25"), ("250000.001", "250000.002")):
        convert("qid,x\n" + "".join(f"1,{cell}\n" for cell in cells))
        assert "such as {} and {} become equal. Subtract".format(*cells) in caplog.text
        assert [feature.name for feature in convert.config.examples] == ["x"]
    convert("1 qid:1 4:1700000001\n0 qid:1 4:1700000002\n", "a.txt")
    assert "'4' is stored as float32" in caplog.text


@pytest.mark.parametrize("write", [pq.write_table, pyarrow.feather.write_feather])
def test_arrow_types_keep_their_meaning(convert, caplog, write):
    table = pa.table(
        {
            "qid": [decimal.Decimal("12345678901234567890")] * 2,
            "doc_id": [decimal.Decimal("7.00"), decimal.Decimal("7.50")],
            "count": [decimal.Decimal(2**60 + 1), None],
            "dwell": pa.array([250, 1500], pa.duration("ms")),
            "at": [datetime.time(0, 1, 1), datetime.time(1)],
            "early": pa.array([500, None], pa.time32("ms")),
            "shop": pd.Categorical([10, 20]),
            "label": pd.Categorical([1, 0]),
        }
    )
    (record,) = convert(written(write, table), "data")
    assert record["context"] == {"qid": ["12345678901234567890"]}
    assert record["examples"] == [
        {
            "doc_id": ["7"],
            "count": [2**60 + 1],
            "dwell": [0.25],
            "at": [61],
            "early": [0.5],
            "shop": ["10"],
            "label": [1],
        },
        {"doc_id": ["7.50"], "dwell": [1.5], "at": [3600], "shop": ["20"], "label": [0]},
    ]
    released = FeatureConfig(
        examples=[Feature(name, "int64", length=1) for name in ("dwell", "shop")]
    )
    (record,) = convert(written(write, table), "data", features=released)
    assert record["examples"][1] == {"dwell": [1], "shop": [20]}
    assert "fractions of a second are cut" in caplog.text


def test_pandas_category_of_integers_is_a_category(tmp_path):
    rankview.convert(pd.DataFrame({"qid": 1, "shop": pd.Categorical([10, 20])}), tmp_path / "o")
    assert column(lists_in(tmp_path / "o"), "shop") == [["10"], ["20"]]


@pytest.mark.parametrize(("last", "first"), [("red", ["none"]), ("5", None)])
def test_later_rows_tell_whether_none_is_a_word(convert, tmp_path, last, first):
    rows = "qid,y,x\n" + "".join(f"1,{n},none\n" for n in range(1500))
    assert column(convert(f"{rows}1,0,{last}\n"), "x")[0] == first
    (tmp_path / "a.csv").write_text(rows)
    (tmp_path / "b.csv").write_text(f"qid,y,x\n1,0,{last}\n")
    config = rankview.convert(tmp_path / "?.csv", tmp_path / "two").config
    assert column(lists_in(tmp_path / "two"), "x")[0] == first
    assert rankview.verify(tmp_path / "two", config)["ok"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("".join(f'{{"qid": 1, "k{n}": 1}}\n' for n in range(30_000)), "over 10,000 columns"),
        ("1 qid:1 " + " ".join(f"{n}:1" for n in range(10_001)), "over 10,000 columns"),
        ("qid,x\n1," + "a" * 2**24 + "\n", "line 2: the line is over the limit"),
        ('qid,x\n1,"' + ("a" * 1023 + "\n") * 2**14 + 'a"\n', "line 2: a cell is over the limit"),
    ],
    ids=["JSON keys", "LibSVM features", "long cell", "cell of many lines"],
)
def test_input_past_a_limit_is_refused(convert, content, message):
    with pytest.raises(DataError, match=message):
        convert(content, "data")


def test_libsvm_may_have_ten_thousand_features(convert):
    (record,) = convert(
        "1 qid:1 " + " ".join(f"{n}:{n}" for n in np.arange(10_000) + 1) + " # d\n", "data"
    )
    assert len(record["examples"][0]) == 10_002
    assert record["examples"][0]["10000"] == [10_000]


@pytest.mark.parametrize(
    ("cell", "outcome"),
    [
        ("7", [7.0]),
        (" 2.5\t", [2.5]),
        ('"1e3"', [1000.0]),
        ("+0.5", [0.5]),
        ("", None),
        ("NaN", None),
        ("N/A", None),
        ("1e39", "line 9,002, column 'x': 1e\\+39 is too large"),
        ("2 kg", "line 9,002, column 'x': '2 kg' is not a number"),
    ],
)
def test_late_cells_of_a_float_column_read_as_early_ones_do(convert, monkeypatch, cell, outcome):
    monkeypatch.setattr("rankview.records.io._compression.BLOCK_SIZE", 1024)
    rows = [f"{number // 50},{number}.5,1" for number in range(9000)]
    text = "\n".join(["qid,x,label", *rows, f"last,{cell},0", ",,", "last,1.5,1"])
    if isinstance(outcome, str):
        with pytest.raises(DataError, match=outcome):
            convert(text)
    else:
        assert column(convert(text), "x")[-3:] == [[8999.5], outcome, [1.5]]
