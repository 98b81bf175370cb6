"""A rank for test_under_run.py. Rank RANK does ACT to the fake driver, then raises ERROR.

Usage: job.py RANK ACT ERROR
"""

import os
import sys
import time

from fake_nvml import Script

guilty, act, error = sys.argv[1:]
if os.environ.get("RANK", guilty) != guilty:
    time.sleep(600)  # as if in a collective, until the launcher ends it

driver = Script()
driver.wait_for_a_monitor()
exec(act)
if error:
    raise RuntimeError(error)
