"""The account of what was read, left out or assumed."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from typing import SupportsInt

from coalkit.counts import Counted

_log = logging.getLogger(__name__)


@dataclass
class Account:
    counts: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    is_quiet: bool = False
    """Whether warnings are only kept, because it is not yet known if this reading will be used."""

    def count(self, reason: Counted, number: SupportsInt = 1) -> None:
        if number:
            self.counts[reason] += int(number)

    def announce(self, is_repeated: bool = False) -> None:
        """End the quiet. With `is_repeated`, the warnings so far were given by an earlier reading."""
        for message in self.warnings * (self.is_quiet and not is_repeated):
            _log.warning(message)
        self.is_quiet = False

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        if not self.is_quiet:
            _log.warning(message)
