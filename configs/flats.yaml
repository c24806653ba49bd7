# A small network to train on flats.csv. That table is synthetic: its rents follow a formula, plus noise.
layers:
  - {size: 32, activation: relu}
  - {size: 1}
training:
  target: rent
  learning_rate: 0.01
