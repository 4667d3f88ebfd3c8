class Log:
    def __init__(self):
        self.file, self.itself = open(__file__), self

    def close(self):
        self.file.close()
