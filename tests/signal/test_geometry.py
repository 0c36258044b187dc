import math
from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgediag.errors import UsageError
from edgediag.signal.geometry import BEARING_6205, BearingGeometry


def test_6205_has_its_published_orders():
    assert astuple(BEARING_6205.orders) == pytest.approx((3.5848, 5.4152, 2.3568, 0.3983), abs=3e-4)


def test_a_thrust_bearing_treats_both_races_alike():
    orders = BearingGeometry(12, 5, 40, contact_angle_deg=90).orders
    assert astuple(orders) == pytest.approx((6, 6, 4, 0.5))


@given(st.integers(3, 40), st.floats(0.02, 0.5), st.floats(0, 90), st.floats(0, 0.1))
def test_the_races_share_the_elements_however_the_cage_slips(elements, size, angle, slip):
    orders = BearingGeometry(elements, size * 50, 50, angle).orders.slipping(slip)
    assert orders.bpfo + orders.bpfi == pytest.approx(elements)
    assert orders.bpfo == pytest.approx(elements * orders.ftf)


@pytest.mark.parametrize(
    "sizes", [(2, 8, 39), (9, 39, 8), (9, 0, 39), (9, math.nan, 39), (9, 8, 39, 120)]
)
def test_an_impossible_bearing_is_refused(sizes):
    with pytest.raises(UsageError):
        BearingGeometry(*sizes)
