# One number of any size: the last layer is linear.
inputs: 4
layers:
  - {size: 10, activation: relu}
  - {size: 1, activation: linear}
