"""Fixtures shared by all tests."""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture(scope="session")
def corpus():
    """The directory of public tables, which their licences keep out of this repository."""
    directory = os.environ.get("HUNT_RS_DATA")
    if not directory or not Path(directory, "index.csv").is_file():
        pytest.skip("no corpus: set HUNT_RS_DATA to its directory")
    return Path(directory)
