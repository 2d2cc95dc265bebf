"""What every pod finds in its environment: plain variables, and those from Kubernetes secrets."""

import dataclasses
import re
import urllib.parse
from collections.abc import Mapping, Sequence

from rankview.console import log, named
from rankview.errors import UsageError
from rankview.pipeline.kubeflow._roots import ENDPOINT, endpoint_in
from rankview.pipeline.kubeflow._secrets import refuse_secret_variable

_VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"
_SECRET_KEY = rf"[\w.-]+={_VARIABLE}|{_VARIABLE}"
_SECRET = re.compile(rf"([a-z0-9][a-z0-9.-]*)(?::((?:{_SECRET_KEY})(?:,(?:{_SECRET_KEY}))*))?")
_STORE_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_STOCK_SECRET = "mlpipeline-minio-artifact"  # Kubeflow installs it for its own store.
_STOCK_KEYS = ("accesskey", "secretkey")


@dataclasses.dataclass(frozen=True)
class Environment:
    """The variables of every pod.

    Attributes:
      secrets: For each secret's name, the variable that each of its keys fills.
    """

    variables: dict[str, str]
    secrets: dict[str, dict[str, str]]

    @classmethod
    def of(
        cls, secret: str | Sequence[str], env: Mapping[str, str] | Sequence[str] | str, root: str
    ) -> "Environment":
        """Checks the options. A root's own endpoint and region serve where they name none."""
        secrets: dict[str, dict[str, str]] = {}
        for written in [secret] if isinstance(secret, str) else secret:
            name, keys = _parse_secret(written)
            secrets.setdefault(name, {}).update(keys)
        variables = _parse_variables(env)
        names = [*variables, *(name for keys in secrets.values() for name in keys.values())]
        for name in names:
            if names.count(name) > 1:
                raise UsageError(
                    f"{named('secret')} and {named('env')} set {name} twice. Keep one."
                )
        for name, value in _variables_of_root(root).items():
            if name not in names:
                log.info("The steps get %s=%s, from the pipeline root.", name, value)
                variables[name] = value
        for name, value in variables.items():
            _check_variable(name, value)
        return cls(variables, secrets)


def _parse_secret(written: str) -> tuple[str, dict[str, str]]:
    match = _SECRET.fullmatch(written)
    if not match:  # The text is not repeated, since it may be a secret's value.
        raise UsageError(
            f"{named('secret')} takes the name of a Kubernetes secret, and never its value. To "
            "say which of its keys fills which variable, write NAME:KEY=VARIABLE,KEY=VARIABLE."
        )
    name, keys = match.groups()
    if not keys:
        own_keys = _STOCK_KEYS if name == _STOCK_SECRET else _STORE_VARIABLES
        return name, dict(zip(own_keys, _STORE_VARIABLES))
    pairs = [entry.partition("=") for entry in keys.split(",")]
    for key, _, variable in pairs:
        if variable and key in _STORE_VARIABLES and variable != variable.upper():
            raise UsageError(
                f"{named('secret')} {name}: after {key}= comes a variable, and never a value."
            )
    return name, {key: variable or key for key, _, variable in pairs}


def _parse_variables(env: Mapping[str, str] | Sequence[str] | str) -> dict[str, str]:
    if isinstance(env, Mapping):
        return {name: str(value) for name, value in env.items()}
    variables = {}
    for written in [env] if isinstance(env, str) else env:
        name, equals, value = written.partition("=")
        if not equals:
            raise UsageError(f"{named('env')} is written KEY=VALUE, as in AWS_REGION=eu-west-1.")
        variables[name] = value
    return variables


def _check_variable(name: str, value: str) -> None:
    if not re.fullmatch(_VARIABLE, name):
        raise UsageError(
            f"{named('env')}: {name!r:.60} cannot name a variable. Use letters, digits and _."
        )
    refuse_secret_variable(name, value)
    if "{{" in value:
        raise UsageError(f"Kubeflow would take the {{{{ in {name} for a placeholder. Remove it.")


def _variables_of_root(root: str) -> dict[str, str]:
    """Returns what a root such as `s3://shop/root?endpoint=minio:9000` says of its store."""
    query = dict(urllib.parse.parse_qsl(root.partition("?")[2]))
    variables = {}
    if endpoint := endpoint_in(query):
        variables[ENDPOINT] = endpoint
    if region := query.get("region"):
        variables["AWS_DEFAULT_REGION"] = region
    return variables
