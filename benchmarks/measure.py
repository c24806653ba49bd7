"""Run a shell command, and print its seconds and its peak megabytes.

It is a process of its own because a child's peak starts from that of its parent.
"""

import os
import subprocess
import sys
import time

start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1], shell=True, stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
sys.exit(status != 0)
