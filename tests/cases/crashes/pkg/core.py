def may_read():
    return False


def may_abort():
    return False


def may_exit():
    return False


def may_interrupt():
    return False


def may_kill_group():
    return False


def unchecked():
    return False
