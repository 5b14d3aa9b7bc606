import math

from hypothesis import given
from hypothesis import strategies as st
from macrig.bisecting.search import Search


@st.composite
def histories(draw):
    """Parents for each commit. The last merges every branch."""
    count = draw(st.integers(1, 20))
    earlier = [draw(st.lists(st.integers(0, n - 1), max_size=2, unique=True)) for n in range(1, count)]
    return [[], *earlier, list(range(count))]


def follows(parents, number, earlier):
    reached = {number}
    for each in range(number, -1, -1):
        reached |= set(parents[each]) if each in reached else set()
    return earlier in reached


def search(parents, culprit, skipped=()):
    searching, tried = Search(parents), []
    while (number := searching.next()) is not None:
        tried.append(number)
        searching.learn(number, bad=None if number in skipped else follows(parents, number, culprit))
    assert len(set(tried)) == len(tried)
    return searching.suspects, tried


@given(histories(), st.data())
def test_the_culprit_is_always_a_suspect_and_only_skips_leave_others(parents, data):
    culprit = data.draw(st.integers(1, len(parents) - 1))
    skipped = data.draw(st.sets(st.integers(1, len(parents) - 1), max_size=4))
    suspects, _ = search(parents, culprit, skipped)
    assert culprit in suspects
    assert len(set(suspects) - skipped) <= 1
    assert search(parents, culprit)[0] == [culprit]


@given(st.integers(2, 300), st.data())
def test_a_line_of_builds_is_halved(count, data):
    culprit = data.draw(st.integers(1, count - 1))
    suspects, tried = search([[], *([n] for n in range(count - 1))], culprit)
    assert suspects == [culprit]
    assert len(tried) <= math.ceil(math.log2(count - 1))
