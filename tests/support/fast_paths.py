"""Fits with one fast path forced, and asserts that the path ran."""

from typing import NamedTuple

from hunt_rs._core import KernelConfig
from hunt_rs._fit import fit_with_kernels

PRESORTED = {"max_bin_count": 0, "min_quantized_class_rows": 2**40}
BINNED = {"max_bin_count": 60_000}
PARALLEL = {"task_size": 1, "min_parallel_work": 0}


class FastPath(NamedTuple):
    config: dict
    #: Each must run in every fit to which it applies: see `is_kernel_applicable`.
    required: tuple = ()
    forbidden: tuple = ()


DEFAULT_PATH = FastPath({})
FAST_PATHS = {
    "presorted": FastPath(PRESORTED, ("presorted_scan", "bitset")),
    "histograms": FastPath(BINNED, ("histogram_scan", "bitset"), ("presorted_scan",)),
    "presorted without SIMD": FastPath({**PRESORTED, "use_simd": False}, ("presorted_scan",)),
    "histograms without SIMD": FastPath({**BINNED, "use_simd": False}, ("histogram_scan",)),
    "parallel presorted": FastPath(
        {**PRESORTED, **PARALLEL, "use_gain_bounds": False}, ("thread_pool", "feature_tasks")
    ),
    "parallel histograms": FastPath({**BINNED, **PARALLEL}, ("thread_pool", "feature_tasks")),
    "histogram subtraction": FastPath(
        {**BINNED, "use_bitsets": False, "min_rows_per_cached_slot": 0}, ("histogram_subtraction",)
    ),
    "sparse": FastPath(
        {"max_sparse_density": 1.0, "max_on_demand_fraction": 0},
        ("sparse_scan", "bitset"),
        ("histogram_scan",),
    ),
    "parallel sparse without bitsets": FastPath(
        {"max_sparse_density": 1.0, "use_bitsets": False, **PARALLEL}, ("sparse_scan",), ("bitset",)
    ),
    "class rows": FastPath({"max_slots_per_row": 0, "use_bitsets": False}, ("row_scan",)),
    "sparse class rows": FastPath(
        {"max_slots_per_row": 0, "max_sparse_density": 1.0, "use_bitsets": False}, ("row_scan",)
    ),
    "one task": FastPath({"task_size": 2**40}, forbidden=("feature_tasks",)),
    "presorted without bitsets": FastPath(
        {**PRESORTED, "use_bitsets": False}, ("presorted_scan",), ("bitset",)
    ),
    "histograms without bitsets": FastPath(
        {**BINNED, "use_bitsets": False}, ("histogram_scan",), ("bitset", "presorted_scan")
    ),
}
QUANTIZED_PATH = FastPath({"min_quantized_class_rows": 0, "max_bin_count": 0}, ("quantized_scan",))
#: Uses the thread pool for an input of any size.
THREAD_POOL_PATH = FastPath({"task_size": 64, "min_parallel_work": 0}, ("thread_pool",))

BITSET_CRITERIA = ("gini", "entropy", "squared_error", "poisson")
WEIGHTED_BITSET_CRITERIA = ("gini", "squared_error")
BITSET_OPTIONS = {"criterion", "types", "sample_weight", "n_jobs", "max_depth", "min_samples_leaf"}


def is_kernel_applicable(kernel, tree, options):
    """A sufficient condition for `kernel` to run, if the configuration forces it."""
    root, kinds = tree.root, options["types"]
    is_unweighted = options.get("sample_weight") is None
    if kernel == "thread_pool":
        return "max_leaf_nodes" not in options and options["n_jobs"] > 1
    if root.is_leaf:
        return False
    if kernel == "bitset":
        return (
            root.n_samples <= 16
            and options.get("max_depth") != 1
            and tree.criterion in (BITSET_CRITERIA if is_unweighted else WEIGHTED_BITSET_CRITERIA)
            and options.keys() <= BITSET_OPTIONS
            and "nominal" not in kinds.values()  # Tied subsets are left to the general builder.
        )
    if root.n_samples <= 64:  # The bitset builder may have built the whole tree.
        return False
    match kernel:
        case "presorted_scan" | "on_demand_scan" | "quantized_scan":
            return kinds[root.feature] == "continuous"
        case "row_scan":
            has_many_classes = (
                tree.classes is not None and sum(map(bool, root.class_counts.values())) > 2
            )
            return has_many_classes or tree.criterion == "absolute_error"
        case "feature_tasks":
            return len(kinds) > 1 and "max_features" not in options
        case "histogram_subtraction":
            has_counts = is_unweighted and tree.classes is not None
            return has_counts and [child.is_leaf for child in root.children] == [False, False]
    return True


def fit_on_path(X, y, options, path):
    """`options` has `types` for every feature."""
    config, options = KernelConfig(**path.config), {"n_jobs": 2, **options}
    tree = fit_with_kernels(X, y, options, config)
    for kernel in path.required:
        assert config.has_run(kernel) or not is_kernel_applicable(kernel, tree, options), kernel
    for kernel in path.forbidden:
        assert not config.has_run(kernel), kernel
    return tree
