# Weights this small shrink the signal in every layer, until a small negative bias keeps all units at 0.
# Compare with --init he_normal.
inputs: 8
layers:
  - &hidden
    size: 16
    activation: relu
    bias: [-0.01, -0.01, -0.01, -0.01, -0.01, -0.01, -0.01, -0.01, -0.01, -0.01, -0.01, -0.01, -0.01, -0.01, -0.01, -0.01]
  - *hidden
  - *hidden
  - *hidden
  - *hidden
  - *hidden
  - {size: 3, activation: softmax}
init: {normal: 0.05}
