"""Which task a local worker gets, on a made-up clock."""

from crosscheck.runner.rota import Demand, Job, Rota, Stage


def queue(rota, count, turn=0, compiles=None):
    stage = Stage(Demand(turn), count, compiles)
    rota.waiting += [Job(int, 1, stage) for _ in range(count)]
    return stage


def compiled_in_five_seconds():
    rota = Rota(2)
    queue(rota, 1, compiles="model")
    worker, _ = rota.assign(0)
    rota.finish(worker, 5)
    return rota, worker


def test_later_checks_give_way_and_never_take_every_worker():
    rota = Rota(2)
    later, urgent = queue(rota, 3, turn=1), queue(rota, 1)
    (worker, first), (_, second) = rota.assign(0), rota.assign(0)
    assert first.stage is urgent and second.stage is later
    rota.finish(worker, 1)
    assert rota.assign(1) is None
    later.demand.turn = 0
    assert rota.assign(1)[1].stage is later


def test_a_second_worker_compiles_only_for_a_stage_that_outlasts_the_compiling():
    rota, ready = compiled_in_five_seconds()
    queue(rota, 11, compiles="model")
    assert rota.assign(5)[0] == ready
    assert rota.assign(5.4) is None
    other = queue(rota, 1, turn=1)
    worker, job = rota.assign(5.6)
    assert job.stage is other
    rota.finish(worker, 5.6)
    assert rota.assign(5.6)[0] != ready


def test_tasks_wait_for_a_first_compiling_but_not_for_a_dead_worker():
    rota = Rota(2)
    queue(rota, 3, compiles="model")
    worker, _ = rota.assign(0)
    assert rota.assign(100) is None
    rota.finish(worker, 100)
    rota.forget(worker)
    queue(rota, 1)
    assert rota.assign(100)[1].stage.compiles == "model"
    assert rota.assign(100)[1].stage.compiles is None
