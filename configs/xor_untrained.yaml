# A network for `mlp train` to fit to xor_labeled.csv.
layers:
  - {size: 4, activation: tanh}
  - {size: 1, activation: sigmoid}
training: {target: y}
