# Give your folder or table with --data.root.
extends: grader_deepdrid.yaml
data:
  class_path: retina_lightning.data.GradeFolder
