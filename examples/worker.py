#!/usr/bin/env python3
"""Runs a sub-agent of your own for each external task, under midwatch's watchdog.

    midwatch serve --listen 7477 &
    midwatch add --external "Summarise the changelog"
    MIDWATCH_TOKEN=$(midwatch token worker) examples/worker.py ./my-agent

The sub-agent reads the prompt on standard input. Each line that it prints is
progress, and the last is its result. One that falls silent renews no lease, so
the watchdog takes its task back, and the next claim gets that task to retry.
"""

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request

URL = os.environ.get("MIDWATCH_URL", "http://127.0.0.1:7477")
TOKEN = os.environ["MIDWATCH_TOKEN"]
LEASE = int(os.environ.get("LEASE_SECONDS", "300"))


def post(path, **body):
    request = urllib.request.Request(f"{URL}/api/v1{path}", json.dumps(body).encode(), {"Authorization": f"Bearer {TOKEN}"})
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response)


@contextlib.contextmanager
def sub_agent(command, prompt):
    """Yields a process and a queue of its lines, which ends with None. Kills all that is left of it."""
    with tempfile.TemporaryFile(buffering=0) as stdin:
        stdin.write(prompt.encode())
        stdin.seek(0)
        process = subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, errors="replace", start_new_session=True)
    lines = queue.Queue()

    def read():
        for line in process.stdout:
            lines.put(line.strip()[:500])
        lines.put(None)

    threading.Thread(target=read, daemon=True).start()
    try:
        yield process, lines
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def work(command, task, token):
    """Returns how it went."""
    path, last = f"/tasks/{task['id']}", ""
    with sub_agent(command, task["prompt"]) as (process, lines):
        try:
            while (line := lines.get(timeout=LEASE)) is not None:
                last = line or last
                post(path + "/heartbeat", token=token, progress=last)
            code = process.wait(timeout=LEASE)
        except (queue.Empty, subprocess.TimeoutExpired):
            return "hung, so it is left to the watchdog"
    if code != 0:
        post(path + "/requeue", token=token, reason=f"exit code {code}: {last}")
        return "failed, and was given back"
    post(path + "/submit", token=token, result=last or "Done.")
    return "is done"


def main(command):
    while True:
        lease = post("/claim", owner=f"worker-{os.getpid()}", lease=f"{LEASE}s")
        if not (task := lease["task"]):
            time.sleep(1)
            continue
        try:
            outcome = work(command, task, lease["token"])
        except urllib.error.HTTPError as refusal:  # It was cancelled, or its lease has run out.
            outcome = "was refused: " + json.load(refusal)["error"]["message"]
        print(f"task {task['id']} {outcome}", flush=True)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main(sys.argv[1:] or sys.exit(__doc__))
