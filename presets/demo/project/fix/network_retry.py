import time

MAX_DELAY = 30
MAX_ATTEMPTS = 5


def delay(attempt):
    return min(2**attempt, MAX_DELAY)


def retry(call):
    attempt = 0
    while attempt < MAX_ATTEMPTS:
        try:
            return call()
        except Exception:
            if attempt == MAX_ATTEMPTS - 1:
                raise
            time.sleep(delay(attempt))
            attempt += 1
