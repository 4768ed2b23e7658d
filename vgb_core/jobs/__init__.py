"""Running jobs in worker processes, on this machine or on a Dask cluster."""

from vgb_core.jobs.pool import Outcome, Pool, core_count, default_memory_budget
from vgb_core.jobs.worker import set_time_limit

__all__ = ["Outcome", "Pool", "core_count", "default_memory_budget", "set_time_limit"]
