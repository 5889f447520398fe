"""The fixtures that time calls and report figures.

Each `test_*.py` file is one section of docs/benchmarks.md. The first line of its docstring is the
heading, and the rest is the method, in Markdown. The rows that its tests report are the tables.
"""

import os

import pytest

from inputs import SHRINK_FACTOR
from report import Section, write_page
from timing import THREAD_COUNT, measure_median, plan_rounds, time_call

pytest.register_assert_rewrite("baselines")

SECTIONS = []


def pytest_addoption(parser):
    parser.addoption("--write-docs", action="store_true", help="update docs/benchmarks.md")
    parser.addoption("--slow", action="store_true", help="also run the benchmarks marked slow")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes minutes, so runs only with --slow")
    os.environ["OMP_NUM_THREADS"] = str(THREAD_COUNT)
    if config.getoption("write_docs") and SHRINK_FACTOR > 1:
        raise pytest.UsageError("--write-docs needs full-size inputs: unset HUNT_RS_SHRINK")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("slow"):
        pytest.skip("needs --slow")


def pytest_terminal_summary(terminalreporter, config):
    sections = [section for section in SECTIONS if section.tables]
    for section in sections:
        terminalreporter.section(section.title)
        terminalreporter.write_line(section.format_tables())
    if config.getoption("write_docs"):
        cpu = config.hook.pytest_benchmark_generate_machine_info(config=config)["cpu"]
        write_page(sections, f"{cpu['count']} cores of {cpu['brand_raw']}")


@pytest.fixture(scope="module")
def report(request):
    """The `Section` of the requesting file."""
    section = Section(request.path.stem.removeprefix("test_"), request.module.__doc__)
    SECTIONS.append(section)
    return section


@pytest.fixture
def time_hunt_rs(benchmark):
    """`measure_median` through pytest-benchmark, which can store and compare runs. Once a test."""

    def measure_call(call):
        seconds, result = time_call(call)
        round_count, call_count = plan_rounds(seconds, min_rounds=5 if seconds < 0.5 else 1)
        benchmark.pedantic(call, rounds=round_count, iterations=call_count)
        return benchmark.stats["median"], result

    return measure_call


@pytest.fixture
def compare_with_baseline(time_hunt_rs, report):
    """Times two calls, passes their results to `check`, reports a row and returns both times."""

    def compare_calls(workload, call, baseline_call, check=None, baseline="scikit-learn"):
        seconds, result = time_hunt_rs(call)
        baseline_seconds, baseline_result = measure_median(baseline_call)
        if check:
            check(result, baseline_result)
        report.add_comparison(workload, seconds, baseline_seconds, baseline)
        return seconds, baseline_seconds

    return compare_calls
