"""Lets the optimizer checks drive the loss scaler."""

from halfstep import LossScaler


class Scaler:
    def __init__(self, optimizer, window):
        self.optimizer, self.scaler = optimizer, LossScaler(window=window)
        self.state_dict, self.load_state_dict = self.scaler.state_dict, self.scaler.load_state_dict

    def train_step(self, loss):
        self.scaler.backward(loss)
        self.scaler.step(self.optimizer)

    def get_scale(self):
        return self.scaler.scale
