"""The account of what was read, left out or assumed."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from typing import SupportsInt

from coalkit.data.counts import Counted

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
