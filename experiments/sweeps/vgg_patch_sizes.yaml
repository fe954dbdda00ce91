configs: [vgg_single]
vary:
  model.network.patch_sizes:
    [[9], [11], [13], [15], [17], [19], [21], [23], [25], [27], [29], [31], [33], [35], [37]]
