def release(handles):
    handles.clear()


def log(entries):
    entries.append(entries)
