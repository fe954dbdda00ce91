# GOFED's fuzzy edge detector as a vessel segmenter. A step is one move of the grasshopper swarm.
model:
  class_path: retina_lightning.tasks.FuzzyTuning
  init_args:
    network:
      class_path: retina_lightning.networks.FuzzyEdges
    preparation:
      diameter: 256
      steps:
        - class_path: retina_lightning.imaging.GreenChannel
        - class_path: retina_lightning.imaging.MedianBackground
        - class_path: retina_lightning.imaging.CLAHE
data:
  class_path: retina_lightning.data.CHASEDB1
trainer:
  max_steps: 30
  log_every_n_steps: 1
