# Short trials: about ten minutes in all on a laptop.
experiment: ../fast_unet_chase.yaml
trials: 20
pruner: median
overrides:
  trainer.max_steps: 150
  data.batch_size: 3
  data.patches_per_epoch: 225
  trainer.check_val_every_n_epoch: 1
  model.inference.flips: false
space:
  model.learning_rate: {type: log, low: 0.001, high: 0.05}
  model.weight_decay: {type: log, low: 0.001, high: 0.3}
  model.optimizer: {type: choice, values: [retina_lightning.tasks.Muon, torch.optim.AdamW]}
