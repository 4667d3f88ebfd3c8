def crlf(a):
    return a + 1
