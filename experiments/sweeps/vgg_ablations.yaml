configs:
  [vgg_random, vgg_frozen, vgg_single, vgg_three_alike, vgg_three_depths, vgg_three_scales,
   vgg_five_scales, vgg_chase]
