class Base:
    def __init__(self):
        self.parts = []

    def close(self):
        pass


class Layer(Base):
    def __init__(self, width=2):
        super().__init__()
        self.width = width

    def close(self):
        super().close()
