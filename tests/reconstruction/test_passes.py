import os
import subprocess
import sys
import time

import numpy as np
import pytest

from unlensed.reconstruction.core.passes import Pass, run_in_turn


def scratches(threads):
    return [np.zeros((1, 3, 1)) for _ in range(threads)]


@pytest.mark.parametrize("threads", [1, 2, 67])
def test_each_line_is_done_once_and_before_the_next_pass(threads):
    done, seen = np.zeros(50, int), []

    def first(lines, scratch):
        time.sleep(0.01 * (lines.start == 45))
        done[lines] += scratch.shape[1] == len(done[lines])

    run_in_turn(
        Pass(first, 50, scratches(threads)),
        Pass(lambda *_: seen.append(done.tolist()), 4, scratches(threads)),
    )
    assert seen == [[1] * 50] * 2


@pytest.mark.parametrize("failing", [{0}, {0, 3, 6}])
def test_an_error_reaches_the_caller(failing):
    def work(lines, _):
        if lines.start in failing:
            raise MemoryError

    with pytest.raises(MemoryError):
        run_in_turn(Pass(work, 30, scratches(2)), Pass(work, 30, scratches(2)))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the call")
def test_the_callers_own_cores_are_left_alone():
    before, used = os.sched_getaffinity(0), []
    run_in_turn(Pass(lambda *_: used.append(os.sched_getaffinity(0)), 30, scratches(2)))
    assert os.sched_getaffinity(0) == before
    assert all(cores < before or len(before) == 1 for cores in used)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_child_gets_threads_of_its_own():
    script = """
import multiprocessing, numpy as np
from unlensed.reconstruction.core.passes import Pass, run_in_turn
def lines():
    starts = []
    run_in_turn(Pass(lambda each, _: starts.append(each.start), 9, [np.zeros((1, 3, 1))] * 2))
    return sorted(starts)
print(lines(), multiprocessing.get_context("fork").Pool(1).apply(lines))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60)
    assert printed.strip() == "[0, 3, 6] [0, 3, 6]"


def test_pinned_threads_leave_later_transforms_all_their_cores():
    pytest.importorskip("ducc0")
    script = """
from unlensed.reconstruction import Holograms, Optics, reconstruct
import ducc0, numpy, torch
optics = Optics(wavelength_um=0.5, pitch_um=1)
reconstruct(Holograms([numpy.ones((1000, 1000))], [100], optics), device="cpu")
assert ducc0.misc.thread_pool_size() >= torch.get_num_threads()
"""
    environment = {key: value for key, value in os.environ.items() if key != "OMP_NUM_THREADS"}
    assert subprocess.run([sys.executable, "-c", script], env=environment).returncode == 0
