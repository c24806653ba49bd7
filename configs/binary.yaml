# Two classes from one sigmoid unit, which gives the probability of the second.
inputs: [length, width, depth]
layers:
  - {size: 6, activation: tanh}
  - {size: 1, activation: sigmoid}
classes: [no, yes]
