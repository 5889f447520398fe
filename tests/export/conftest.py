"""SQL engines, each started at most once for all of the export tests."""

from contextlib import ExitStack

import pytest

from support.databases import DIALECTS, open_database


@pytest.fixture(scope="package")
def get_engine():
    engines = {}

    def get_or_start_engine(dialect):
        if dialect not in engines:
            try:
                engines[dialect] = stack.enter_context(open_database(dialect))
            except Exception as error:  # A retry would make every later test wait for a timeout.
                engines[dialect] = error
        if isinstance(engines[dialect], Exception):
            raise engines[dialect]
        return engines[dialect]

    with ExitStack() as stack:
        yield get_or_start_engine


@pytest.fixture(params=DIALECTS)
def engine(request, get_engine):
    """Every engine, unless a test parametrizes this with `indirect=True`."""
    return get_engine(request.param)
