extends: ../fuzzy_chase.yaml
model:
  init_args: {agents: 0}
trainer: {max_steps: 1}
