# GOFED-RBVSC, every stage. The memberships are tuned on CHASE_DB1's training photographs.
model:
  class_path: retina_lightning.tasks.GOFEDStages
  init_args:
    network:
      class_path: retina_lightning.networks.GOFED
    preparation:
      diameter: 512
      steps:
        - class_path: retina_lightning.imaging.GreenChannel
        - class_path: retina_lightning.imaging.MedianBackground
        - class_path: retina_lightning.imaging.CLAHE
      square: true
    tune_on:
      class_path: retina_lightning.data.CHASEDB1
    optimizer: torch.optim.AdamW
    learning_rate: 0.001
    weight_decay: 0.1
data:
  class_path: retina_lightning.data.DeepDRiD
  init_args: {batch_size: 64}
trainer:
  max_epochs: 120
  check_val_every_n_epoch: 20
