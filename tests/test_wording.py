"""Numbers in messages."""

from leastwise.support.wording import figure


def test_a_figure_that_rounds_up_to_a_whole_number_has_no_point():
    assert figure(99.96, 3) == "100"
    assert figure(-99.96, 3) == "-100"
    assert figure(99.94, 3) == "99.9"
