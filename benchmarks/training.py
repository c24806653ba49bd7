"""`mlp train`, beside scikit-learn and PyTorch."""

import json

from benchmarks.inputs import create_labeled_table
from benchmarks.timing import MLP, WORK_DIRECTORY, format_peer_command, print_header, print_row, run_command

EPOCHS = 20


def measure_same_network(benchmark):
    print_header("network", "mlp", "scikit-learn", "PyTorch", "speed over the faster")
    data = create_labeled_table(50_000, 32, ".csv")
    for hidden, batch_size in [("64-32", 32), ("128-64", 256), ("256-256-256", 256)]:
        if benchmark.is_selected(name := f"{hidden}, batches of {batch_size}"):
            layers = [{"size": int(size), "activation": "relu"} for size in hidden.split("-")]
            training = {"epochs": EPOCHS, "batch_size": batch_size, "learning_rate": 0.001, "validation": 0}
            spec = {"layers": [*layers, {"size": 5, "activation": "softmax"}], "training": training}
            (WORK_DIRECTORY / "train.yaml").write_text(json.dumps(spec))
            timing, *peers = benchmark.time_commands(
                f"{MLP} train train.yaml {data} --target label -o trained.safetensors",
                *(
                    format_peer_command(name, data, hidden, batch_size, EPOCHS)
                    for name in ("sklearn_train", "torch_train")
                ),
            )
            print_row(name, timing, *peers, f"{min(peers).seconds / timing.seconds:.2f}x")


def measure_large_table(benchmark):
    print_header("job", "mlp, and its largest process")
    command = f"{MLP} train {create_labeled_table(1_000_000, 30, '.csv')} --target label -o trained.safetensors"
    print_row("the default recipe, 1,000,000 x 30", run_command(command))
