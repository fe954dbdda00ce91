model:
  class_path: retina_lightning.tasks.Segmentation
  init_args:
    network:
      class_path: retina_lightning.networks.FastUNet
      init_args: {widths: [8, 8]}
    preparation:
      diameter: 96
      steps:
        - class_path: retina_lightning.imaging.LocalContrast
    learning_rate: 0.02
data:
  class_path: retina_lightning.data.STARE
  init_args: {patch_size: 32, batch_size: 4, patches_per_epoch: 100}
trainer: {max_steps: 50, precision: 32-true}
