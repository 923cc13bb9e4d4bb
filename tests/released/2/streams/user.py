"""`function` gives the last digit of each number, and `bolt` doubles each."""

import json
import os
import sys


def function():
    for line in sys.stdin:
        print(json.dumps([n % 10 for (n,) in json.loads(line)]), flush=True)


def messages():
    while text := "".join(iter(lambda: sys.stdin.readline() or "end\n", "end\n")):
        yield json.loads(text)


def send(**message):
    print(json.dumps(message), "end", sep="\n", flush=True)


def bolt():
    incoming = messages()
    next(incoming)
    send(pid=os.getpid())
    for message in incoming:
        if message["stream"] == "__heartbeat":
            send(command="sync")
            continue
        doubled = [2 * message["tuple"][0]]
        send(command="emit", tuple=doubled, anchors=[message["id"]], need_task_ids=False)
        send(command="ack", id=message["id"])


{"function": function, "bolt": bolt}[sys.argv[1]]()
