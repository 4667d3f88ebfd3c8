from pkg import core


def pytest_sessionfinish(session):
    if core.OPEN:
        session.exitstatus = 1
