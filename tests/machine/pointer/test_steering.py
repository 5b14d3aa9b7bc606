"""Steering converges on mice that are not like the reference guest's."""

from hypothesis import given
from hypothesis import strategies as st
from macrig.machine.geometry import Point
from macrig.machine.pointer.steering import Steering

points = st.builds(Point, st.integers(0, 1023), st.integers(0, 767))


@given(points, points, st.floats(0.3, 1), st.floats(0, 0.05), st.randoms(use_true_random=True))
def test_it_arrives_whatever_the_speed_and_acceleration(here, target, speed, acceleration, random):
    steering, x, y = Steering(), *here
    for _ in range(80):
        if here.distance(target) <= 1:
            return
        move = steering.move(here, target)
        length = move.distance(Point(0, 0))
        assert 0 < length <= 127
        gain = speed * (1 + acceleration * length) * random.uniform(0.6, 1.6)
        x, y = min(max(x + move.x * gain, 0), 1023), min(max(y + move.y * gain, 0), 767)
        steering.learn(move, here, here := Point(int(x), int(y)))
    raise AssertionError(f"still at {here}")
