"""CPU time of calls and of whole processes, in turns."""

import resource
import statistics
import subprocess
import sys
import time

from benchmarks.measuring import at_most, show

_TURNS = 3
_SECONDS_A_TURN = 0.15  # A quick call is repeated, so that its caches are as warm as in service.


def _cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _one_turn(work):
    times = []
    while sum(times) < _SECONDS_A_TURN:
        start = _cpu_seconds()
        work()
        times.append(_cpu_seconds() - start)
    return statistics.median(times)


def show_header():
    show("Call", "Input", "Peer", "Ours", "The peer's", "Ratio")


def contest(call, given, ours, peer_name, peer, target=None):
    turns = [(_one_turn(ours), _one_turn(peer)) for _ in range(_TURNS)]
    own, theirs = map(statistics.median, zip(*turns))
    ratio = at_most(own / theirs, target, digits=2) if target else f"{own / theirs:.2f}"
    show(call, given, peer_name, _shown(own), _shown(theirs), ratio)


def _shown(seconds):
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{1000 * seconds:.2f} ms"


def script(code):
    return lambda: subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def command(words):
    arguments = [sys.executable, "-m", "rankview", *words.split()]
    return lambda: subprocess.run(arguments, check=True, capture_output=True)
