#!/usr/bin/env python3
"""Runs a sub-agent of your own for each external task, under midwatch's watchdog.

    midwatch serve --listen 7477 &
    midwatch add --external "Summarise the changelog"
    MIDWATCH_TOKEN=$(midwatch token worker) examples/worker.py ./my-agent

The sub-agent reads the prompt on standard input. What it prints is progress,
and its last line is the result. One that falls silent renews no lease, so the
watchdog takes its task back, and the next claim gets that task to retry.
A task with checks would need a commit to be submitted, which this leaves out.
"""

import collections
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request

URL = os.environ.get("MIDWATCH_URL", "http://127.0.0.1:7477")
TOKEN = os.environ.get("MIDWATCH_TOKEN") or sys.exit(__doc__)
LEASE = int(os.environ.get("LEASE_SECONDS", "300"))
TRIES = 3


class Setback(Exception):
    """The sub-agent has failed, or the server has refused a request."""


def post(path, **body):
    """Waits out a server that is away."""
    request = urllib.request.Request(f"{URL}/api/v1{path}", json.dumps(body).encode(), {"Authorization": f"Bearer {TOKEN}"})
    while True:
        try:
            with urllib.request.urlopen(request, timeout=60) as response:
                return json.load(response)
        except urllib.error.HTTPError as refusal:
            raise Setback(json.load(refusal)["error"]["message"]) from None
        except OSError as error:
            print(f"{URL}: {error}", file=sys.stderr)
            time.sleep(5)


def supervise(command, prompt, report):
    """Returns the sub-agent's last line, or None if it has hung. Nothing is left of it."""
    with tempfile.TemporaryFile(buffering=0) as stdin, tempfile.TemporaryFile() as stdout:
        stdin.write(prompt.encode())
        stdin.seek(0)
        process = subprocess.Popen(command, stdin=stdin, stdout=stdout, start_new_session=True)
        seen, heard_at, last = 0, time.monotonic(), ""
        try:
            while time.monotonic() - heard_at < LEASE:
                time.sleep(1)
                code, size = process.poll(), os.fstat(stdout.fileno()).st_size
                if size > seen:
                    seen, heard_at = size, time.monotonic()
                    tail = os.pread(stdout.fileno(), 500, max(size - 500, 0))
                    last = tail.decode(errors="replace").strip().rpartition("\n")[2]
                    report(last)
                if code:
                    raise Setback(f"exit code {code}: {last}")
                if code == 0:
                    return last or "Done."
            return None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def work(command, task, token, tries):
    """Returns how it went."""
    path = f"/tasks/{task['id']}"
    try:
        if tries[path] == TRIES:  # Given back, it would be first in the queue again, all night.
            del tries[path]
            post(path + "/heartbeat", token=token, lease="0", progress=f"gave up after {TRIES} tries")
            return "is held for a person, who can cancel it or `requeue --force` it"
        tries[path] += 1
        result = supervise(command, task["prompt"], lambda line: post(path + "/heartbeat", token=token, progress=line))
        if result is None:
            return "hung, so it is left to the watchdog"
        post(path + "/submit", token=token, result=result)
        del tries[path]
        return "is done"
    except Setback as setback:
        with contextlib.suppress(Setback):  # It was cancelled, or its lease has run out.
            post(path + "/requeue", token=token, reason=str(setback))
        return f"failed: {setback}"


def main(command):
    tries = collections.Counter()
    while True:
        lease = post("/claim", owner=f"worker-{os.getpid()}", lease=f"{LEASE}s")
        if task := lease["task"]:
            print(f"task {task['id']} {work(command, task, lease['token'], tries)}", flush=True)
        else:
            time.sleep(2)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main(sys.argv[1:] or sys.exit(__doc__))
