class Squares:
    def __len__(self):
        return len("abc")

    def __getitem__(self, index):
        return index * index
