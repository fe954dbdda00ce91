experiment: ../grader_deepdrid.yaml
trials: 30
pruner: median
space:
  model.learning_rate: {type: log, low: 0.00005, high: 0.002}
  model.weight_decay: {type: log, low: 0.001, high: 0.3}
  model.preparation.diameter: {type: choice, values: [384, 448, 512]}
  data.balance: {type: float, low: 0, high: 1}
