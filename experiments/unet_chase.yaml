# A standard baseline: U-Net on an ImageNet ResNet-18, from segmentation-models-pytorch.
model:
  class_path: retina_lightning.tasks.Segmentation
  init_args:
    network:
      class_path: retina_lightning.networks.LibraryNet
    preparation:
      steps:
        - class_path: retina_lightning.imaging.CLAHE
        - class_path: retina_lightning.imaging.Standardise
    inference: {mixed_precision: true}
    loss:
      class_path: retina_lightning.tasks.BCEDice
    optimizer: torch.optim.AdamW
    learning_rate: 0.001
    weight_decay: 0.01
    schedule: cosine
    warmup: 0.03
data:
  class_path: retina_lightning.data.CHASEDB1
  init_args:
    patch_size: 128
    batch_size: 4
    patches_per_epoch: 2000
    warp: {degrees: 180, zoom: [0.8, 1.25], flip: true}
trainer:
  max_epochs: 50
  check_val_every_n_epoch: 5
