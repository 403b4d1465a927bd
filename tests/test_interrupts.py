"""Ctrl-C, as a real signal to another process."""

import json
import signal
import subprocess
import sys
import threading
import time

import long_calls
import pytest
from specimens import compile_range, environment

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

PATIENCE = 30  # seconds, where each call would take minutes


@pytest.fixture(scope="module")
def child(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        compile_range(tmp_path_factory, patch)
        source = tmp_path_factory.getbasetemp() / "ranges.pyx"
        command, pipe = [sys.executable, long_calls.__file__, source], subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment(), text=True)
    with process:
        yield process
        process.kill()


@pytest.mark.parametrize("name", long_calls.CALLS)
def test_ctrl_c_ends_the_call_and_its_threads_and_keeps_the_model(child, name, record_property):
    print(name, file=child.stdin, flush=True)
    assert child.stdout.readline() == "started\n"
    time.sleep(0.3)
    watchdog, sent = threading.Timer(PATIENCE, child.kill), time.time()
    child.send_signal(signal.SIGINT)
    watchdog.start()
    answer = child.stdout.readline()
    watchdog.cancel()
    assert answer, "the call went on"
    report = json.loads(answer)
    record_property("seconds to stop", report.pop("time") - sent)
    assert report == {"ending": "interrupted", "threads": 1, "unchanged": True}
