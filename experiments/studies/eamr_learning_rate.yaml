# The four rates of EAMR-Net's paper, which tried them on DRIVE: add --data drive for that.
experiment: ../eamr_chase.yaml
sampler: grid
trials: 4
space:
  model.learning_rate: {type: choice, values: [0.003, 0.001, 0.0001, 0.00001]}
