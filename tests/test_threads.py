import threading

import pytest

from interrupting import interrupted, points_in
from recurgent import threads


# An interrupt can strike a finaliser, or leave the new thread unable to announce itself.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_ctrl_c_while_a_thread_starts_never_has_its_work_done_here_too():
    def work():
        workers.append(threading.get_ident())

    workers = []
    for point in range(points_in(lambda: threads.start_or_do(work)) + 10):
        interrupted(lambda: threads.start_or_do(work), point)
    assert workers and threading.get_ident() not in workers
