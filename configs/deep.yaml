# Weights this large saturate the sigmoids. Compare with --init glorot_normal, and with deep_normalized.yaml.
inputs: 8
layers:
  - &hidden {size: 64, activation: sigmoid}
  - *hidden
  - *hidden
  - *hidden
  - {size: 3, activation: softmax}
init: {normal: 1.5}
