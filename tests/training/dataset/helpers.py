from mlpcli.spec.training import TrainingSpec
from mlpcli.tables.options import TableOptions
from mlpcli.tables.sources import open_table
from mlpcli.training.dataset.loading import DatasetOptions, load_dataset


def load_frame(frame, drop=(), **settings):
    """Return the dataset of `frame` with the target `y`, and the text of its diagnostics."""
    diagnostics = []
    with open_table(frame, TableOptions()) as table:
        options = DatasetOptions(TrainingSpec(target="y", **settings), drop=drop)
        dataset = load_dataset(table, options, 1, diagnostics.append)
    return dataset, "\n".join(diagnostic.render() for diagnostic in diagnostics)
