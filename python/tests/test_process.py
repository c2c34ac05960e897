"""Signals, the GIL and forks. Each test has a process of its own, so that a hang ends in a timeout."""

import pytest
from support import COUNT, run_python

PRELUDE = f"""
import _thread, asyncio, os, signal, sys, threading, time
import numpy as np
import hlojit

signal.signal(signal.SIGINT, signal.default_int_handler)
count = hlojit.compile({COUNT!r})

def press():
    os.kill(os.getpid(), signal.SIGINT)

def assert_interrupted(run, interrupt=press):
    # The timer's thread needs the GIL.
    threading.Timer(0.1, interrupt).start()
    try:
        run()
    except KeyboardInterrupt:
        return
    sys.exit("not interrupted")
"""


@pytest.mark.parametrize("interrupt", ["press", "_thread.interrupt_main"])
def test_ctrl_c_stops_a_loop_again_and_again(interrupt):
    script = f"""
        for _ in range(2):
            assert count(5) == 5
            assert_interrupted(lambda: count(-1), {interrupt})
            signal.signal(signal.SIGINT, lambda *frame: signal.default_int_handler(*frame))
        assert count(7) == 7
        assert signal.set_wakeup_fd(-1) == -1
    """
    run_python(PRELUDE, script)


def test_ctrl_c_stops_every_replica():
    script = f"""
        replicated = hlojit.compile({COUNT!r}, replicas=3)
        assert_interrupted(lambda: replicated([1, -1, -1]))
        assert replicated([1, 2, 3]).tolist() == [1, 2, 3]
    """
    run_python(PRELUDE, script)


def test_a_handler_that_does_not_raise_lets_the_run_finish():
    script = """
        presses, done = [], threading.Event()
        signal.signal(signal.SIGINT, lambda *_: presses.append(1))
        def keep_pressing():
            while not done.wait(0.01):
                press()
        threading.Thread(target=keep_pressing).start()
        while len(presses) < 5:
            assert count(300_000_000) == 300_000_000
        done.set()
    """
    run_python(PRELUDE, script)


def test_asyncio_still_hears_its_signals():
    script = """
        async def main():
            heard = asyncio.Event()
            asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, heard.set)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            assert_interrupted(lambda: count(-1), lambda: (os.kill(os.getpid(), signal.SIGUSR1), press()))
            await heard.wait()
        asyncio.run(main())
    """
    run_python(PRELUDE, script)


def test_effects_are_never_repeated():
    script = """
        import jax
        calls = []
        @hlojit.jit
        def spin(n):
            jax.debug.callback(lambda: calls.append(1))
            return jax.lax.while_loop(lambda i: i != n, lambda i: (i + 1) % 1000, 0)
        assert spin(3) == 3
        assert_interrupted(lambda: spin(-1))
        # The first press only arms the second.
        signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, signal.default_int_handler))
        assert_interrupted(lambda: spin(-1), lambda: (press(), time.sleep(0.2), press()))
        assert len(calls) == 3, calls
    """
    run_python(PRELUDE, script)


def test_a_run_that_overwrites_its_argument_never_starts_over():
    script = """
        import jax
        def add_one(x, n):
            x = x + 1
            return x, jax.lax.while_loop(lambda i: i != n, lambda i: (i + 1) % 1_000_000_000, x[0].astype(int))
        step = hlojit.jit(add_one, donate_argnums=0)
        state, _ = step(np.zeros(100, np.float32), 1)
        assert_interrupted(lambda: step(state, -1))
        assert state.is_deleted()

        state, _ = step(np.zeros(100, np.float32), 1)
        alarms, steps = [], 1
        signal.signal(signal.SIGALRM, lambda *_: alarms.append(1))
        signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
        while len(alarms) < 5:
            (state, _), steps = step(state, 20_000_000), steps + 1
        signal.setitimer(signal.ITIMER_REAL, 0)
        assert state.tolist() == [steps] * 100

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        assert_interrupted(lambda: step(state, -1), lambda: os.kill(os.getpid(), signal.SIGALRM))
    """
    run_python(PRELUDE, script)


def test_a_forked_child_starts_threads_of_its_own():
    script = f"""
        replicated = hlojit.compile({COUNT!r}, replicas=2)
        wide = hlojit.compile("x = f32[1000000] parameter(0)\\ny = f32[1000000] exponential(x)", threads=2)
        assert replicated(4).tolist() == [4, 4] and wide(np.zeros(1000000, np.float32)).all()
        if (child := os.fork()) == 0:
            signal.alarm(30)
            del wide
            assert replicated(5).tolist() == [5, 5]
            assert_interrupted(lambda: count(-1))
            sys.exit()
        assert os.waitpid(child, 0)[1] == 0
        assert replicated(6).tolist() == [6, 6]
    """
    run_python(PRELUDE, script)


def test_an_alarm_stops_a_loop():
    script = """
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        assert_interrupted(lambda: count(-1), lambda: os.kill(os.getpid(), signal.SIGALRM))
    """
    run_python(PRELUDE, script)


def test_a_child_forked_during_a_first_call_makes_the_call_itself():
    script = """
        import jax
        parent, tracing, forked = os.getpid(), threading.Event(), threading.Event()
        @jax.jit
        def inner(x):
            if os.getpid() == parent:
                tracing.set()
                forked.wait()
            return x + 1
        increment = hlojit.jit(lambda x: inner(x))
        jax.devices()
        threading.Thread(target=increment, args=(np.ones(5),)).start()
        tracing.wait()
        if (child := os.fork()) == 0:
            signal.alarm(30)
            os._exit([np.asarray(increment(np.ones(size))).sum() for size in (7, 5)] != [14, 10])
        forked.set()
        assert os.waitpid(child, 0)[1] == 0
    """
    run_python(PRELUDE, script)


def test_a_child_lowers_without_the_threads_that_mlir_started_in_the_parent(tmp_path):
    script = f"""
        import jax
        increment, double = jax.jit(lambda x: x + 1), jax.jit(lambda x: x * 2)
        def both(x):
            return double(increment(x))
        def export():
            hlojit.export(both, np.ones(3), path={str(tmp_path)!r})
        export()
        if (child := os.fork()) == 0:
            signal.alarm(30)
            export()
            os._exit(np.asarray(hlojit.jit(both)(np.ones(2))).tolist() != [4, 4])
        assert os.waitpid(child, 0)[1] == 0
    """
    run_python(PRELUDE, script)


@pytest.mark.parametrize("in_child", ["hlojit.jit(slow)(x)", "hlojit.export(slow, x, path=folder)"])
def test_a_child_forked_during_a_trace_that_jax_started_traces_itself(in_child, tmp_path):
    script = f"""
        import jax
        parent, tracing, forked = os.getpid(), threading.Event(), threading.Event()
        x, folder, _ = np.ones(5), {str(tmp_path)!r}, hlojit.jit
        def slow(x):
            if os.getpid() == parent:
                tracing.set()
                forked.wait()
            return x + 1
        jax.devices()
        threading.Thread(target=jax.jit(slow).trace, args=(x,)).start()
        tracing.wait()
        if (child := os.fork()) == 0:
            signal.alarm(30)
            {in_child}
            os._exit(0)
        forked.set()
        assert os.waitpid(child, 0)[1] == 0
    """
    run_python(PRELUDE, script)
