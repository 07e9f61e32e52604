import gc

from skboost.runtime.compiling.compile import kernel


@kernel
def _double(x):
    return 2 * x


def test_overlapping_compilations_leave_garbage_collection_on(monkeypatch):
    def look_just_before_another_compilation_ends():
        gc.enable()
        return False

    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", look_just_before_another_compilation_ends)
        assert _double(2) == 4
    is_enabled = gc.isenabled()
    gc.enable()
    assert is_enabled
