"""The installed Python package among threads, signals, forks and other processes."""

import copy
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import wick
from builds import output_of
from harness import ROOT, Function, export

DIGITS = ROOT / "examples/digits/model.pt2"
IMAGES = np.random.default_rng(0).random((150, 1, 8, 8), np.float32)
PRELUDE = """
import faulthandler, os, pickle, signal, sys, threading, time
import numpy as np, wick
faulthandler.dump_traceback_later(200, exit=True)
ONE, FOR_EVER = np.ones((128, 128), np.float32), 10**15

def in_child(work):
    child = os.fork()
    if child == 0:
        signal.alarm(150)
        try:
            work()
        except BaseException as error:
            print("in the child:", repr(error), file=sys.stderr)
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0

def raised(work):
    try:
        work()
    except BaseException as error:
        return error

def run_for_ever(model):
    model(ONE, 1)
    threading.Thread(target=model, args=(ONE, FOR_EVER), daemon=True).start()
    start = time.process_time()
    while time.process_time() < start + 0.1:  # this needs the GIL
        time.sleep(0.01)

def interrupt_soon():
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
"""


def run_script(body, *args):
    output_of(sys.executable, "-c", PRELUDE + body, *args)


@pytest.fixture(scope="module")
def spinners(tmp_path_factory):
    """Each multiplies matrices as often as it is told. The second also counts its calls in a buffer."""

    def spin(self, x, turns):
        step = lambda turn, y: (turn + 1, (y @ self.weight).tanh())  # noqa: E731
        return torch.while_loop(lambda turn, y: turn < turns, step, (turns * 0, x))[1]

    def count(self, x, turns):
        return spin(self, x, turns), self.calls.add_(1) + 0

    folder, members = tmp_path_factory.mktemp("spinners"), {"weight": torch.eye(128), "calls": torch.zeros(())}
    for function in (spin, count):
        source = folder / f"{function.__name__}.pt2"
        export(Function(function, **members), (torch.ones(128, 128), torch.tensor(2)), source)
        wick.compile(source, source.with_suffix(".pte"))
    return folder / "spin.pte", folder / "count.pte"


def test_threads_on_one_model_each_get_their_own_results(spinners):
    model, counter = wick.load(DIGITS), wick.load(spinners[1], threads=1)
    wants = [model(image[None]) for image in IMAGES]
    one = np.ones((128, 128), np.float32)
    with ThreadPoolExecutor(4) as threads:
        np.testing.assert_array_equal(list(threads.map(model, IMAGES[:, None])), wants)
        counts = [int(calls) for _, calls in threads.map(counter, [one] * 200, [1] * 200)]
    assert sorted(counts) == list(range(1, 201))


def test_a_thread_that_calls_in_a_loop_does_not_starve_another(spinners):
    model, one = wick.load(spinners[1], threads=1), np.ones((128, 128), np.float32)
    done = threading.Event()

    def keep_calling():
        while not done.is_set():
            model(one, 20)

    with ThreadPoolExecutor(1) as threads:
        threads.submit(keep_calling)
        counts = [int(model(one, 1)[1]) for _ in range(30)]
        done.set()
    assert np.median(np.diff(counts)) <= 3


def test_ctrl_c_ends_a_run_a_profile_a_wait_and_a_compile(spinners, tmp_path):
    script = """
model = wick.load(sys.argv[1], threads=2, loop_limit=FOR_EVER)
for work in (model, model.profile):
    interrupt_soon()
    assert isinstance(raised(lambda: work(ONE, FOR_EVER)), KeyboardInterrupt)
assert model(ONE, 1)[1] == 1

signal.signal(signal.SIGALRM, lambda *_: model(ONE, 1))
signal.setitimer(signal.ITIMER_REAL, 0.1)
assert "within its own call" in str(raised(lambda: model(ONE, FOR_EVER)))

interrupt_soon()
samples = [(ONE, FOR_EVER)]
error = raised(lambda: wick.compile(sys.argv[2], sys.argv[3], quantize="int8", samples=samples))
assert isinstance(error, KeyboardInterrupt) and not os.listdir(os.path.dirname(sys.argv[3])), error

run_for_ever(model)
interrupt_soon()
assert isinstance(raised(lambda: model(ONE, 1)), KeyboardInterrupt)
"""
    run_script(script, spinners[1], spinners[0].with_suffix(".pt2"), tmp_path / "model.pte")


def test_a_model_works_and_closes_after_a_fork_with_its_threads_and_state(spinners):
    script = """
model = wick.load(sys.argv[1], threads=3)
want, _ = model(ONE, 2)

def work():
    global model
    got, calls = model(ONE, 2)
    assert np.array_equal(got, want) and calls == 2 and len(os.listdir("/proc/self/task")) == 3
    in_child(lambda: model(ONE, 2))
    del model

in_child(work)
in_child(lambda: globals().pop("model"))
assert model(ONE, 2)[1] == 2
"""
    run_script(script, spinners[1])


def test_a_fork_during_another_threads_call_loses_only_the_state_and_says_so(spinners):
    script = """
plain, counter = (wick.load(path, threads=2, loop_limit=FOR_EVER) for path in sys.argv[1:])
want = plain(ONE, 2)
run_for_ever(plain)
run_for_ever(counter)

def work():
    assert np.array_equal(plain(ONE, 2), want)
    for use in (lambda: counter(ONE, 2), lambda: pickle.dumps(counter)):
        assert "needs a reset" in str(raised(use))
    counter.reset()
    assert counter(ONE, 2)[1] == 1

in_child(work)
"""
    run_script(script, *spinners)


def test_a_pickle_needs_no_file_and_no_torch_and_keeps_options_and_state(tmp_path):
    def function(self, x):
        return self.total.add_(self.layer(x)) + torch.rand(40)

    module = Function(function, layer=torch.nn.Linear(40, 40), total=torch.zeros(40)).requires_grad_(False)
    path, weights, x = tmp_path / "model.pte", tmp_path / "model.ptd", np.ones(40, np.float32)
    wick.compile(module, x, path, weights=weights)
    model = wick.load(path, weights=weights, threads=3, seed=5)
    path.unlink(), weights.unlink()
    first = model(x)
    twins = [copy.copy(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model.methods["forward"]))]
    pickled = pickle.dumps(model)
    second = model(x)
    for twin in twins:
        np.testing.assert_array_equal(twin(x), second)
    (tmp_path / "saved").write_bytes(pickle.dumps((pickled, x, first, second)))
    script = """
pickled, x, first, second = pickle.load(open(sys.argv[1], "rb"))
model = pickle.loads(pickled)
assert np.array_equal(model(x), second) and model.options["cpu.threads"] == 3
model.reset()
assert np.array_equal(model(x), first) and "torch" not in sys.modules
"""
    run_script(script, tmp_path / "saved")


def test_the_dask_example_counts_as_one_process_does(tmp_path):
    model = wick.load(DIGITS)
    labels = np.array([model(image[None]).argmax() for image in IMAGES])
    labels[::10] += 1
    np.save(tmp_path / "images.npy", IMAGES)
    np.save(tmp_path / "labels.npy", labels)
    files = (DIGITS, tmp_path / "images.npy", tmp_path / "labels.npy")
    said = output_of(sys.executable, ROOT / "examples/evaluate_on_dask.py", *files, "--workers", 2)
    assert "135 of 150 are right" in said
