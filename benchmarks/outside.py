"""Peers that cannot share our environment, raced from a process of their own."""

import json
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

SCRIPTS = Path(__file__).parent / "peers"


@contextmanager
def outside(interpreter, script, table):
    """Start a script on a pandas table, and give a function that makes contenders of its jobs.

    The script loads the table and prints a line. It then answers each line, which names a job, with
    a line of JSON.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        table.to_csv(path, index=False)
        command = [interpreter, SCRIPTS / script, path]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
            process.stdout.readline()

            def ask(job):
                print(job, file=process.stdin, flush=True)
                return json.loads(process.stdout.readline())

            yield lambda job: lambda: ask(job)
