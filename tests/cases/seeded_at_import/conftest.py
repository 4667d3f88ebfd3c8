import random

import numpy
import torch

random.seed(1)
numpy.random.seed(1)
torch.manual_seed(1)
