from torch.utils.data import DataLoader

from pkg.core import Squares


def test_batches():
    assert [batch.tolist() for batch in DataLoader(Squares(), batch_size=3, num_workers=1)] == [[0, 1, 4]]
