import numpy as np
import pytest

from mlpcli.nn.dropout import Dropout


@pytest.mark.parametrize("rate", [0.01, 0.25, 0.9])
def test_mask_zeroes_the_rate_and_keeps_the_mean(rate):
    mask = Dropout(rate, np.random.default_rng(0)).sample_mask(np.empty((999, 101), np.float32))
    assert mask.shape == (999, 101) and mask.dtype == np.float32
    assert np.mean(mask == 0) == pytest.approx(rate, abs=0.005)
    assert mask.max() == pytest.approx(1 / (1 - rate), rel=1e-3)


def test_masks_are_independent_across_steps_and_elements():
    dropout = Dropout(0.5, np.random.default_rng(0))
    masks = np.array([dropout.sample_mask(np.empty((8, 8))).ravel() for _ in range(2000)])
    assert len(np.unique(masks, axis=0)) == len(masks)  # windows on one fixed sample would repeat
    np.testing.assert_allclose(masks.mean(axis=0), 1, atol=0.1)
    np.testing.assert_allclose(np.corrcoef(masks.T), np.eye(64), atol=0.1)
