"""Stores Arrow tables in SQL engines, and runs exported trees there."""

import math
import sqlite3
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from types import MappingProxyType

import duckdb
import pyarrow as pa
import sqlglot
from sqlglot import expressions

from .servers import start_mariadb, start_postgres, start_spark

#: The engines on which the query with no dialect runs too.
PORTABLE_DIALECTS = ["sqlite", "duckdb", "postgres"]
REAL_DIALECTS = [*PORTABLE_DIALECTS, "mysql", "spark"]
DIALECTS = [*REAL_DIALECTS, "snowflake", "bigquery"]


class Database:
    quote = '"'
    placeholder = "%s"
    #: The engine's name for each kind of Arrow type.
    type_names = None

    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def quote_identifier(self, name):
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote

    def execute_query(self, query):
        """The result's column names and rows."""
        cursor = self.connection.cursor()
        cursor.execute(query)
        if not cursor.description:
            return [], []
        return [column[0] for column in cursor.description], list(cursor.fetchall())

    def store_table(self, table, name="data", column_types=None):
        """Replaces a table, adding a first column of row numbers. `column_types` are in SQL."""
        table = table.add_column(0, "row number", pa.array(range(len(table)), pa.int64()))
        types = [
            (column_types or {}).get(field.name) or self.get_type_name(field.type)
            for field in table.schema
        ]
        self.create_table(self.quote_identifier(name), table, types)

    def get_type_name(self, arrow_type):
        if pa.types.is_timestamp(arrow_type):
            return self.type_names["aware" if arrow_type.tz else "naive"]
        if pa.types.is_decimal(arrow_type):
            return f"DECIMAL({arrow_type.precision}, {arrow_type.scale})"
        kinds = "boolean", "integer", "float32", "float64", "date", "duration"
        matches = (kind for kind in kinds if getattr(pa.types, f"is_{kind}")(arrow_type))
        return self.type_names[next(matches, "text")]

    def create_table(self, name, table, types):
        columns = zip(map(self.quote_identifier, table.column_names), types, strict=True)
        self.execute_query(f"DROP TABLE IF EXISTS {name}")
        self.execute_query(f"CREATE TABLE {name} ({', '.join(map(' '.join, columns))})")
        self.insert_rows(name, table)

    def insert_rows(self, name, table):
        insert = f"INSERT INTO {name} VALUES ({', '.join([self.placeholder] * table.num_columns)})"
        columns = [self.convert_values(column) for column in table]
        self.connection.cursor().executemany(insert, list(zip(*columns, strict=True)))

    def convert_values(self, column):
        return column.to_pylist()

    def normalize_table(self, table):
        """The values that the engine holds after `store_table(table)`."""
        return table

    def fetch_column(self, name):
        """A stored column, as the driver reads it."""
        names, rows = self.execute_query(f"SELECT * FROM {self.quote_identifier('data')}")
        return [row[names.index(name)] for row in sorted(rows, key=lambda row: row[0])]

    def run_tree(self, tree, output="prediction", name="data"):
        """Each row's output. The query with no dialect, where it applies, must give the same."""
        values = self.fetch_output(tree, output, name, self.dialect)
        if self.dialect in PORTABLE_DIALECTS:
            try:
                assert self.fetch_output(tree, output, name, None) == values
            except ValueError as error:
                if "Set dialect" not in str(error):
                    raise
        return values

    def fetch_output(self, tree, output="prediction", name="data", dialect=None):
        _, rows = self.execute_query(tree.to_sql(name, dialect=dialect, output=output))
        rows.sort(key=lambda row: row[0])
        if output == "proba":
            return [list(row[-len(tree.classes) :]) for row in rows]
        return [row[-1] for row in rows]


class SQLite(Database):
    placeholder = "?"

    def get_type_name(self, arrow_type):
        return ""

    def convert_values(self, column):
        values = column.to_pylist()
        if pa.types.is_temporal(column.type):
            return [value and value.isoformat() for value in values]
        if pa.types.is_decimal(column.type):
            return [None if value is None else float(value) for value in values]
        return values


class DuckDB(Database):
    def get_type_name(self, arrow_type):
        return str(self.connection.from_arrow(pa.table({"x": pa.nulls(0, arrow_type)})).types[0])

    def insert_rows(self, name, table):
        self.connection.register("staged", table)
        self.connection.execute(f"INSERT INTO {name} SELECT * FROM staged")


class TranspiledDatabase(DuckDB):
    """Stands in for a hosted engine: sqlglot parses the query in its dialect, and DuckDB runs it.

    This checks syntax, quoting and literals, but not the hosted engine's own comparisons.
    """

    def execute_query(self, query):
        if query.startswith("SELECT t.*"):
            statement = sqlglot.parse_one(query, self.dialect)
            for node in list(statement.find_all(expressions.Collate)):
                node.replace(node.this)  # These select binary order, which is DuckDB's default.
            if self.dialect == "bigquery":
                self.emulate_bigquery_numbers(statement)
            query = statement.sql("duckdb")
        return super().execute_query(query)

    @staticmethod
    def emulate_bigquery_numbers(statement):
        """In BigQuery, a literal with a point is a float, and NaN exceeds no number."""
        for node in list(statement.find_all(expressions.Literal)):
            is_decimal = node.parent.is_type("bigdecimal")
            if node.is_number and "." in node.this and "e" not in node.this and not is_decimal:
                node.set("this", node.this + "e0")
        for node in list(statement.find_all(expressions.GT)):
            if node.this.is_type("double"):
                is_number = expressions.not_(expressions.IsNan(this=node.this.copy()))
                node.replace(expressions.paren(expressions.and_(node.copy(), is_number)))


class PostgreSQL(Database):
    type_names = MappingProxyType(
        {
            "boolean": "BOOLEAN",
            "integer": "BIGINT",
            "float32": "REAL",
            "float64": "DOUBLE PRECISION",
            "date": "DATE",
            "naive": "TIMESTAMP",
            "aware": "TIMESTAMPTZ",
            "duration": "INTERVAL",
            "text": "TEXT",
        }
    )

    def insert_rows(self, name, table):
        with self.connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in zip(*map(self.convert_values, table), strict=True):
                copy.write_row(row)


class MySQL(Database):
    quote = "`"
    type_names = PostgreSQL.type_names | {
        "float32": "FLOAT",
        "naive": "DATETIME(6)",
        "aware": "TIMESTAMP(6) NULL",
        "duration": "TIME(6)",
    }

    def __init__(self, dialect, connection):
        super().__init__(dialect, connection)
        self.execute_query("CREATE DATABASE tests COLLATE utf8mb4_general_ci")
        self.execute_query("USE tests")

    def insert_rows(self, name, table):
        self.execute_query("SET time_zone = '+00:00'")
        super().insert_rows(name, self.normalize_table(table))
        self.execute_query("SET time_zone = '+05:45'")

    def convert_values(self, column):
        values = column.to_pylist()
        if pa.types.is_duration(column.type):  # PyMySQL misformats negative durations.
            return [value and format_mysql_time(value) for value in values]
        return [v.astimezone(UTC) if isinstance(v, datetime) and v.tzinfo else v for v in values]

    def normalize_table(self, table):
        """MySQL has no NaN or infinity, so they become NULL."""
        for index, column in enumerate(table.columns):
            if pa.types.is_floating(column.type):
                values = [v if v is None or math.isfinite(v) else None for v in column.to_pylist()]
                table = table.set_column(index, table.field(index), pa.array(values, column.type))
        return table


class Spark(Database):
    quote = "`"
    type_names = PostgreSQL.type_names | {
        "float64": "DOUBLE",
        "naive": "TIMESTAMP_NTZ",
        "aware": "TIMESTAMP_LTZ",
        "duration": "INTERVAL DAY TO SECOND",
        "text": "STRING",
    }

    def execute_query(self, query):
        frame = self.connection.sql(query)
        return frame.columns, frame.collect()

    def create_table(self, name, table, types):
        schema = ", ".join(
            f"c{index} {self.get_type_name(field.type)}" for index, field in enumerate(table.schema)
        )
        renamed = table.rename_columns([f"c{index}" for index in range(len(types))])
        columns = [
            f"CAST(c{index} AS {types[index]}) AS {self.quote_identifier(column_name)}"
            for index, column_name in enumerate(table.column_names)
        ]
        frame = self.connection.createDataFrame(renamed, schema)
        frame.selectExpr(*columns).createOrReplaceTempView(name)


def format_mysql_time(duration):
    minutes, seconds = divmod(abs(duration.total_seconds()), 60)
    sign = "-" if duration.days < 0 else ""
    return f"{sign}{minutes // 60:.0f}:{minutes % 60:.0f}:{seconds:.6f}"


@contextmanager
def open_database(dialect):
    def connect_duckdb():
        return duckdb.connect(config={"autoinstall_known_extensions": False})

    database_class, connect = {
        "sqlite": (SQLite, lambda: closing(sqlite3.connect(":memory:"))),
        "duckdb": (DuckDB, connect_duckdb),
        "postgres": (PostgreSQL, start_postgres),
        "mysql": (MySQL, start_mariadb),
        "spark": (Spark, start_spark),
        "snowflake": (TranspiledDatabase, connect_duckdb),
        "bigquery": (TranspiledDatabase, connect_duckdb),
    }[dialect]
    with connect() as connection:
        yield database_class(dialect, connection)
