from contextlib import closing, contextmanager

from reelrank.app import open_runtime
from reelrank.feature_list import FEATURES
from reelrank.ops.worker import Worker, all_jobs


@contextmanager
def working(settings, jobs=None):
    """A worker in threads of this process, by default for the quick jobs. It does no chores."""
    jobs = jobs or {kind: job for kind, job in all_jobs(FEATURES).items() if not job.runs_spark}
    with open_runtime(settings, patient=False) as runtime, closing(Worker(runtime, jobs)):
        yield
