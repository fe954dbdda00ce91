experiment: ../eamr_chase.yaml
trials: 40
pruner: median
overrides: {trainer.max_epochs: 20, trainer.check_val_every_n_epoch: 4}
space:
  model.learning_rate: {type: log, low: 0.0001, high: 0.01}
  model.weight_decay: {type: log, low: 1.0e-7, high: 0.001}
  model.schedule: {type: choice, values: [constant, linear, cosine]}
  model.network.drop_share: {type: float, low: 0, high: 0.2}
  model.network.drop_size: {type: int, low: 3, high: 9}
  data.patch_size: {type: choice, values: [48, 64, 96]}
