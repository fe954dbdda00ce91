from .sampler import GrasshopperSampler as GrasshopperSampler
from .study import tune as tune
