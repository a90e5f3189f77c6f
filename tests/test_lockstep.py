import time

import pytest
import torch

from neuroevo.lockstep import clock, joined, jointly, run_in_lockstep


def reciprocals(calls):
    def operation(shared, owns):
        calls.append((shared, owns))
        return [1 / own for own in owns]

    return operation


def test_like_calls_are_made_as_one_and_earlier_stages_first():
    calls = []
    operation = reciprocals(calls)

    def detour():
        return jointly(operation, "b", jointly(operation, "a", 4, 0), 1)

    jobs = [lambda: jointly(operation, "b", 2, 1), detour, lambda: jointly(operation, "c", 5, 1)]
    assert [one.result() for one in run_in_lockstep(jobs)] == [0.5, 4, 0.2]
    assert calls == [("a", [4]), ("b", [2, 0.25]), ("c", [5])]


def test_a_job_that_breaks_a_joint_call_fails_alone():
    operation = reciprocals([])
    bad, good = run_in_lockstep([lambda own=own: jointly(operation, 0, own, 0) for own in (0, 2)])
    assert isinstance(bad.exception(), ZeroDivisionError) and good.result() == 0.5


def test_a_job_pays_for_its_own_time_only(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    def slow(shared, owns):
        now[0] += 8
        return owns

    def job(dawdling, weight):
        began = clock()
        now[0] += dawdling
        jointly(slow, None, weight, 0, float)
        return clock() - began

    outcomes = run_in_lockstep([lambda: job(0, 1), lambda: job(100, 3)])
    assert [one.result() for one in outcomes] == [2, 106]


def test_jobs_do_not_share_torchs_global_state():
    operation, threads = reciprocals([]), torch.get_num_threads()

    def job(number):
        fresh = torch.get_num_threads() == threads and torch.is_grad_enabled()
        torch.manual_seed(number)
        torch.set_num_threads(number)
        with torch.set_grad_enabled(number == 2):
            jointly(operation, None, 1, 0)
            return fresh, torch.initial_seed(), torch.get_num_threads(), torch.is_grad_enabled()

    outcomes = run_in_lockstep([lambda number=number: job(number) for number in (3, 2, 1)])
    assert [one.result() for one in outcomes] == [(True, n, n, n == 2) for n in (3, 2, 1)]
    assert torch.get_num_threads() == threads and torch.is_grad_enabled()


def test_a_second_ctrl_c_unwinds_every_job():
    unwound = []

    def interrupt(*_):
        raise KeyboardInterrupt

    def job():
        try:
            jointly(interrupt, None, None, 0)
        finally:
            unwound.append(True)

    with pytest.raises(KeyboardInterrupt):
        run_in_lockstep([job, job])
    assert len(unwound) == 2


def test_only_neighbours_are_joined_without_a_copy():
    table = torch.rand(9, 4)
    a, b, c = table.split([2, 3, 4])
    assert joined([b, c]).data_ptr() == b.data_ptr()
    for parts in ([b, c], [a, c], [b, a], [a, b.clone()], [table[::2]], [table[:, :2]] * 2):
        assert torch.equal(joined(parts), torch.cat(parts))
