# An ordinal CNN grader on an ImageNet backbone.
model:
  class_path: retina_lightning.tasks.Grading
  init_args:
    network:
      class_path: retina_lightning.networks.OrdinalGrader
      init_args: {backbone: convnext_atto.d2_in1k}
    preparation:
      diameter: 384
      square: true
      steps:
        - class_path: retina_lightning.imaging.LocalContrast
          init_args: {sigma: 0.035}
    inference: {flips: true, mixed_precision: true}
    optimizer: torch.optim.AdamW
    learning_rate: 0.0003
    weight_decay: 0.05
    schedule: linear
    warmup: 0.05
    averaging: 0.99
data:
  class_path: retina_lightning.data.DeepDRiD
  init_args:
    batch_size: 8
    warp: {degrees: 180, zoom: [0.95, 1.15], flip: true}
    augmentations:
      - class_path: retina_lightning.data.OtherCamera
        init_args: {blur: 0.7, noise: 0.08, colour: 0.3, p: 0.3}
trainer:
  max_epochs: 8
  check_val_every_n_epoch: 2
