"""Whether this process ends with the job in hand, so that whatever it loads serves only once."""

from threading import Event

runs_one_command = Event()  # set by the `leastwise` command
