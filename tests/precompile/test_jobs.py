from skboost.losses import OBJECTIVES
from skboost.precompile.jobs import list_jobs
from skboost.runtime.compiling.cache import supply_code
from skboost.runtime.compiling.dispatchers import Entry
from tests.fresh import in_new_process
from tests.precompile import ordinary_jobs


def list_kernels_that_the_build_misses():
    requested = []

    def record(request, compile_code):
        requested.append(f"{request.function.__module__}.{request.name}")
        return supply_code(request, compile_code)

    Entry.supplier = record
    for job in list_jobs():
        job.run()
    # A process requests each kernel once.
    n_built = len(requested)
    ordinary_jobs.run_all()
    return n_built, requested[n_built:]


def test_ordinary_jobs_need_no_kernel_that_the_build_leaves_out():
    n_built, missed = in_new_process(list_kernels_that_the_build_misses)
    assert n_built > 0
    assert missed == []


def test_the_build_fits_every_built_in_objective():
    assert set(OBJECTIVES) <= {job.parameters.get("objective") for job in list_jobs()}
