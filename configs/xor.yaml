# XOR, which no single layer can compute. One hidden unit counts the ones, and the other is 1 if there are two.
inputs: [a, b]
layers:
  - size: 2
    activation: relu
    weights:
      - [1, 1]
      - [1, 1]
    bias: [0, -1]
  - size: 1
    weights:
      - [1]
      - [-2]
