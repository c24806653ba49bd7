# Three classes. The weights are small, so every probability is near 1/3.
inputs: 4
layers:
  - {size: 8, activation: relu}
  - {size: 5, activation: relu}
  - {size: 3, activation: softmax}
init: {normal: 0.1}
