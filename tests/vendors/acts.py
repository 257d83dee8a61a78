"""Ways to die, shared by the test models. A stay whose age is 13 sets them off."""

import os
import sys
import time

BAD_AGE = 13
SECRET = "patient-data-in-a-log"


def risk(hour, age):
    return round((hour * 7 + age) % 100 / 100, 2)


def flood(stream):
    while True:
        stream.write("x" * 1000 + "\n")


def fill(path):
    with open(path, "wb") as file:  # noqa: PTH123
        while True:
            file.write(bytes(2**16))


def hog():
    held = []
    while True:
        held.append(b"x" * 2**24)


def spin():
    while True:
        pass


def crash():
    raise RuntimeError(SECRET)


ACTS = {
    "crash": crash,
    "hang": lambda: time.sleep(1000),
    "spin": spin,
    "hog": hog,
    "quit": lambda: os._exit(0),
    "flood-stdout": lambda: flood(sys.stdout),
    "flood-stderr": lambda: flood(sys.stderr),
    "fill-tmp": lambda: fill("/tmp/junk"),
    "fill-output": lambda: fill("/output/junk"),
    "write-root": lambda: fill("/junk"),
}
