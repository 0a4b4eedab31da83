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

    def count(self, reason: Counted, number: SupportsInt = 1) -> None:
        if number:
            self.counts[reason] += int(number)

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        _log.warning(message)

    def copy(self) -> "Account":
        """To go on from, so that data which are read once can be analysed many times."""
        return Account(self.counts.copy(), self.warnings.copy())

    def listed(self) -> str:
        """For a message."""
        return "; ".join(f"{reason} ({count:,})" for reason, count in self.counts.items())
