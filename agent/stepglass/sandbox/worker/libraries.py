"""Makes libraries that expect a whole machine work in one confined process, and loads the slow ones early."""

import importlib
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

# In small pieces, since no worker can be forked while one is loading.
SLOW = """
    scipy.sparse scipy.linalg scipy.special scipy.spatial scipy.optimize scipy.interpolate scipy.stats
    scipy.signal joblib sklearn sklearn.metrics sklearn.linear_model sklearn.ensemble sklearn.cluster
    statsmodels.regression.linear_model seaborn statsmodels.tsa.api statsmodels.api
"""
DUCKDB_SHARE = 0.6  # of the memory limit. It takes 80% of what it is told, and counts only its buffers.
DUCKDB_MB_A_THREAD = 256

_patches: dict[str, Callable[[Any], None]] = {}
_threads = 1


class _PatchFinder(MetaPathFinder):
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name in _patches else None
        if spec:
            run = spec.loader.exec_module

            def run_and_patch(module: Any) -> None:
                run(module)
                _patches[name](module)

            spec.loader.exec_module = run_and_patch
        return spec


def after_import(name: str, patch: Callable[[Any], None]) -> None:
    """Patches a module when code first imports it: importing it for all would take too long."""
    if not _patches:
        sys.meta_path.insert(0, _PatchFinder())
    _patches[name] = patch
    if name in sys.modules:
        patch(sys.modules[name])


def prepare() -> None:
    os.environ["JOBLIB_MULTIPROCESSING"] = "0"
    after_import("joblib.parallel", _joblib_in_threads)
    after_import("threadpoolctl", _find_no_pools)


def fit_to(limits: Mapping[str, Any]) -> None:
    """Told its share as a Slurm job is, DuckDB looks for none in /proc, and spills to disk in time."""
    global _threads
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    _threads = min(cores, limits["parallel"])
    memory = int(limits["memory_mb"] * DUCKDB_SHARE)
    os.environ["SLURM_MEM_PER_NODE"] = str(memory)
    os.environ["SLURM_CPUS_ON_NODE"] = str(max(1, min(_threads, memory // DUCKDB_MB_A_THREAD)))


def _find_no_pools(threadpoolctl: Any) -> None:
    """It would look in /proc for native thread pools to limit. Here each has one thread already."""
    threadpoolctl.ThreadpoolController._load_libraries = lambda _: None


def _joblib_in_threads(parallel: Any) -> None:
    """Its own backend for threads needs semaphores in /dev/shm, and without them uses one core."""

    class Threads(parallel.ParallelBackendBase):
        uses_threads = supports_sharedmem = supports_retrieve_callback = True
        _pool: ThreadPoolExecutor | None = None

        def effective_n_jobs(self, n_jobs: int | None) -> int:
            wanted = n_jobs or 1
            return max(1, min(_threads, wanted if wanted > 0 else _threads + 1 + wanted))

        def configure(self, n_jobs: int = 1, parallel: Any = None, **_: Any) -> int:
            self.parallel, self._size = parallel, self.effective_n_jobs(n_jobs)
            return self._size

        def get_nested_backend(self) -> tuple[Any, None]:
            return parallel.SequentialBackend(nesting_level=(self.nesting_level or 0) + 1), None

        def submit(self, job: Callable[[], Any], callback: Callable[[Any], Any]) -> Future[Any]:
            self._pool = self._pool or ThreadPoolExecutor(self._size)
            future = self._pool.submit(job)
            future.add_done_callback(lambda done: done.cancelled() or callback(done))
            return future

        def retrieve_result_callback(self, done: Future[Any]) -> Any:
            return done.result()

        def terminate(self) -> None:
            pool, self._pool = self._pool, None
            if pool:
                pool.shutdown(wait=False, cancel_futures=True)

    for name in ("threading", "loky", "multiprocessing"):
        parallel.register_parallel_backend(name, Threads)


def preloading() -> Iterator[str]:
    """Imports one more at each turn."""
    for name in SLOW.split():
        # The filters that they add would be in every checkpoint, whose restoring would then import them.
        with suppress(Exception), warnings.catch_warnings():
            importlib.import_module(name)
        yield name
