def may_delete():
    return False


def may_litter():
    return False


def unchecked():
    return False
