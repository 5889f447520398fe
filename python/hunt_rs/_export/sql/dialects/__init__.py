"""One `Dialect` for each SQL engine."""

from .base import Dialect
from .bigquery import BigQuery
from .duckdb import DuckDB
from .mysql import MySQL
from .portable import Portable
from .postgres import PostgreSQL
from .snowflake import Snowflake
from .spark import Spark
from .sqlite import SQLite

__all__ = ["Dialect", "get_dialect"]

_DIALECTS = {
    "sqlite": SQLite(),
    "duckdb": DuckDB(),
    "postgres": PostgreSQL(),
    "mysql": MySQL(),
    "spark": Spark(),
    "snowflake": Snowflake(),
    "bigquery": BigQuery(),
}


def get_dialect(name: str | None) -> Dialect:
    if name is None:
        return Portable()
    if not isinstance(name, str) or name not in _DIALECTS:
        raise ValueError(f"dialect={name!r} is unknown. Use one of {list(_DIALECTS)}.")
    return _DIALECTS[name]
