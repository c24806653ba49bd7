import numpy as np
import pytest

from mlpcli.evaluation.sampling import ReservoirSample


def draw_sample(batches, is_numbered):
    sample = ReservoirSample(500)
    for rows in batches:
        sample.add(rows, -rows, row_numbers=rows if is_numbered else None)
    return sample.arrays


@pytest.mark.parametrize("is_numbered", [False, True])
def test_sample_is_uniform_and_keeps_arrays_aligned(is_numbered):
    rows, negated = draw_sample(np.split(np.arange(10_000), [3, 3, 700, 9_000]), is_numbered)
    assert len(set(rows)) == 500 and (rows == -negated).all()
    assert np.quantile(rows, [0.25, 0.5, 0.75]) == pytest.approx([2_500, 5_000, 7_500], abs=600)


def test_numbered_sample_does_not_depend_on_the_order_of_batches():
    batches = np.split(np.arange(10_000), 10)
    np.testing.assert_array_equal(draw_sample(batches, True), draw_sample(batches[::-1], True))
