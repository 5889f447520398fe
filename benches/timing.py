"""Wall-clock timing of a call."""

from statistics import median
from time import perf_counter
from timeit import repeat

THREAD_COUNT = 2


def time_call(call):
    """The seconds of one call, and its result."""
    start = perf_counter()
    result = call()
    return perf_counter() - start, result


def plan_rounds(seconds, min_rounds, budget_seconds=0.3):
    """The round count, and the calls in a round, for a call that takes `seconds`."""
    call_count = max(1, int(1e-3 / seconds))
    return max(min_rounds, min(100, int(budget_seconds / (seconds * call_count)))), call_count


def measure_median(call, budget_seconds=0.3, max_repeated_seconds=0.5):
    """The median seconds after a warm-up call, and the result. A longer call runs once."""
    seconds, result = time_call(call)
    if seconds > max_repeated_seconds:
        return seconds, result
    round_count, call_count = plan_rounds(seconds, 2, budget_seconds)
    rounds = repeat(call, "gc.enable()", repeat=round_count, number=call_count)
    return median(rounds) / call_count, result
