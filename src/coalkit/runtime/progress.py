"""How the library tells a user what it is doing, without printing anything itself."""

import logging

STATUS_LOGGER = "coalkit.status"


def status(message: str) -> None:
    """Say what is under way. The command line shows the latest message while a run lasts."""
    logging.getLogger(STATUS_LOGGER).debug(message)
