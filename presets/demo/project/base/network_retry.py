import time

MAX_DELAY = 30


def delay(attempt):
    return min(2**attempt, MAX_DELAY)


def retry(call):
    attempt = 0
    while True:
        try:
            return call()
        except Exception:
            time.sleep(delay(attempt))
            attempt += 1
