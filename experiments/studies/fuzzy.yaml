# A row for each gradient: black's width, white's centre, white's width.
experiment: ../ablations/fuzzy_untuned.yaml
trials: 100
overrides:
  model.network.memberships: [[25, 128, 40], [25, 128, 40], [25, 128, 40], [25, 128, 40]]
space:
  model.network.memberships[0][0]: {type: log, low: 2, high: 80}
  model.network.memberships[0][1]: {type: log, low: 8, high: 200}
  model.network.memberships[0][2]: {type: log, low: 2, high: 80}
  model.network.memberships[1][0]: {type: log, low: 2, high: 80}
  model.network.memberships[1][1]: {type: log, low: 8, high: 200}
  model.network.memberships[1][2]: {type: log, low: 2, high: 80}
  model.network.memberships[2][0]: {type: log, low: 2, high: 80}
  model.network.memberships[2][1]: {type: log, low: 8, high: 200}
  model.network.memberships[2][2]: {type: log, low: 2, high: 80}
  model.network.memberships[3][0]: {type: log, low: 2, high: 80}
  model.network.memberships[3][1]: {type: log, low: 8, high: 200}
  model.network.memberships[3][2]: {type: log, low: 2, high: 80}
