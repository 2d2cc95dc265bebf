"""What may stand in a package, and what may not."""

import pytest

from rankview import UsageError
from rankview.pipeline.kubeflow._environment import Environment


@pytest.mark.parametrize(
    "variable",
    [
        "DB_PASS=hunter2",
        "PGPASSWORD=hunter2",
        "OPENAI_APIKEY=hunter2",
        "apiKey=hunter2",
        "MYSQL_PWD=hunter2",
        "REGISTRY_AUTH=hunter2",
        "DATABASE_URL=postgres://shop:hunter2@db/shop",
        "DATABASE_URL=postgres://shop:hunter2/x+y@db/shop",
        "CACHE=redis://:hunter2@cache:6379",
        "JDBC=jdbc:postgresql://db/shop?user=shop&password=hunter2",
        "DSN=shop:hunter2@tcp(db:3306)/shop",
        "SLACK_WEBHOOK=https://chat.example/hunter2",
        "ODBC=Server=db;Pwd=hunter2;",
    ],
)
def test_secret_is_refused_and_not_repeated(variable):
    with pytest.raises(UsageError, match="looks like a secret") as refusal:
        Environment.of([], [variable], "s3://shop/root")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "variable",
    [
        "AWS_ENDPOINT_URL=http://minio.example:9000",
        "TOKENIZERS_PARALLELISM=false",
        "GOOGLE_APPLICATION_CREDENTIALS=/var/run/keys/shop.json",
        "AWS_WEB_IDENTITY_TOKEN_FILE=/var/run/token",
        "PROXY_BYPASS=shop.example",
        "FSSPEC_GCS_TOKEN=cloud",
        "SORT_KEY=price",
        "IMAGE=shop:v1@sha256:0a1b",
        "PYTHONPATH=/opt/shop",
    ],
)
def test_ordinary_variable_passes(variable):
    name, _, value = variable.partition("=")
    assert Environment.of([], [variable], "s3://shop/root").variables == {name: value}
