import itertools
import random
import threading
import time

import pytest

from rankview.records.io._read_ahead import ReadAhead


@pytest.mark.parametrize("seed", range(20))
def test_the_order_is_that_of_a_chain(seed):
    generator = random.Random(seed)
    streams = [[(n, index) for index in range(generator.choice([0, 1, 40]))] for n in range(seed)]
    threads = generator.randint(1, 5)
    room = generator.randint(0, 9)
    assert list(ReadAhead(map(iter, streams), threads, room)) == list(itertools.chain(*streams))


def test_streams_are_read_side_by_side():
    meeting = threading.Barrier(2, timeout=60)

    def stream(name):
        meeting.wait()
        yield name

    assert list(ReadAhead(map(stream, "ab"), threads=2, room=8)) == ["a", "b"]


def test_endless_streams_stop_at_the_room_and_leave_no_thread_behind():
    made = itertools.count()
    before = set(threading.enumerate())
    items = iter(ReadAhead([made, made, made], threads=2, room=10))
    next(items)
    time.sleep(0.1)
    items.close()
    assert next(made) <= 1 + 10 + 4
    assert set(threading.enumerate()) <= before


def test_an_error_comes_in_its_place():
    found = []
    with pytest.raises(ZeroDivisionError):
        found.extend(ReadAhead([iter([7]), (6 // n for n in (3, 0)), iter([9])], 3, 8))
    assert found == [7, 2]
