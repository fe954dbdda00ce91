from .eamr import EAMRNet as EAMRNet
from .fast_unet import FastUNet as FastUNet
