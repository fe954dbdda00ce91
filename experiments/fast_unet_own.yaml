# The project's own segmenter, on the folder or table that you give with --data.root.
model:
  class_path: retina_lightning.tasks.Segmentation
  init_args:
    network:
      class_path: retina_lightning.networks.FastUNet
    preparation:
      diameter: 768
      steps:
        - class_path: retina_lightning.imaging.LocalContrast
    loss:
      class_path: retina_lightning.tasks.BCEDice
    optimizer: retina_lightning.tasks.Muon
    learning_rate: 0.007
    weight_decay: 0.03
    schedule: linear
    warmup: 0.02
data:
  class_path: retina_lightning.data.VesselFolder
  init_args:
    patch_size: 160
    batch_size: 3
    patches_per_epoch: 1500
    warp: {degrees: 180, zoom: [0.8, 1.25], flip: true}
    augmentations:
      - class_path: retina_lightning.data.OtherCamera
        init_args: {blur: 1.2, noise: 0.15, colour: 0.5, p: 0.5}
trainer:
  max_steps: 8000
  check_val_every_n_epoch: 4
