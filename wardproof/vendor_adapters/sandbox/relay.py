"""The program of the relay container: requests from standard input go to a port on loopback.

It runs on the base image, so it uses the standard library alone. A request is the line
`METHOD PATH TYPE SIZE` and then its body. A reply is the line `STATUS BODY`, with carriage returns
for the body's line endings. Status 0 means that no whole reply came. No redirect is followed.
"""

import sys
from contextlib import closing
from http.client import HTTPConnection, IncompleteRead


def _exchange(port: int, method: str, path: str, kind: str, body: bytes, cap: int) -> bytes:
    # A connection for each request, so that a late or extra reply cannot answer the next one.
    headers = {"Connection": "close"} | ({"Content-Type": kind, "Accept": kind} if body else {})
    try:
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request(method, path, body or None, headers)
            reply = connection.getresponse()
            content = reply.read(cap)
            if reply.length and len(content) < cap:  # a number cut short is still a number
                raise IncompleteRead(content)
    except Exception as error:  # a reply's headers can raise almost anything
        return b"0 " + type(error).__name__.encode()
    if len(content) < cap:  # one that reached the cap must stay that long, and be refused
        content = content.replace(b"\r\n", b"\r")
    return b"%d %b" % (reply.status, content.replace(b"\n", b"\r"))


def main(port: int, cap: int) -> None:
    """Answer each request on standard input, reading at most `cap` bytes of a reply."""
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    for line in requests:
        method, path, kind, size = line.decode().split()
        replies.write(_exchange(port, method, path, kind, requests.read(int(size)), cap) + b"\n")
        replies.flush()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
