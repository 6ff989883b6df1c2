"""Settings that all tests share."""

import signal

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

pytest_plugins = ["database_fixtures"]

# A background job ignores SIGINT, and the processes that the Ctrl-C tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
