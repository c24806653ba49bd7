# deep.yaml with layer normalization, which keeps the sigmoids from saturating whatever the scale of the weights.
inputs: 8
layers:
  - &hidden {size: 64, norm: layer, activation: sigmoid}
  - *hidden
  - *hidden
  - *hidden
  - {size: 3, activation: softmax}
init: {normal: 1.5}
