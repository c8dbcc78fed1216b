import numpy as np

from fthw.core.balance import balanced_mean, first_covering, in_turns, is_uneven

RARE = np.array(list("aaaaabaaab"))


def test_each_class_counts_the_same():
    assert np.isclose(balanced_mean(RARE == "a", RARE), 0.5)
    assert np.isclose(balanced_mean(np.arange(10) == 5, RARE), 0.25)
    assert is_uneven(RARE) and not is_uneven(np.array([0, 0, 1]))


def test_the_first_rows_change_only_to_cover_a_missing_class():
    assert first_covering(RARE, 3).tolist() == [0, 1, 5]
    assert first_covering(RARE, 7).tolist() == list(range(7))
    assert first_covering(RARE, 99).tolist() == list(range(10))


def test_classes_take_turns():
    assert in_turns(RARE).tolist() == [0, 5, 1, 9, 2, 3, 4, 6, 7, 8]
