"""The options of `mine`, `connect` and the command."""

from dataclasses import dataclass

from minerule_sql.errors import MineRuleError

COUNTERS = ("auto", "sql", "kernel")
ALGORITHMS = ("auto", "apriori", "depth_first")
MAX_PATTERNS = 5_000_000


@dataclass(frozen=True)
class Options:
    counting: str = "auto"
    progress: bool | None = None
    max_patterns: int = MAX_PATTERNS
    algorithm: str = "auto"

    def __post_init__(self) -> None:
        if self.counting not in COUNTERS:
            hint = 'Write "auto", "sql" or "kernel".'
            raise MineRuleError(f"There is no counting={self.counting!r}.", hint=hint)
        if self.algorithm not in ALGORITHMS:
            hint = 'Write "auto", "apriori" or "depth_first".'
            raise MineRuleError(f"There is no algorithm={self.algorithm!r}.", hint=hint)
        if self.algorithm == "depth_first" and self.counting == "sql":
            reason = 'algorithm="depth_first" runs in the kernel, so it cannot count in SQL.'
            raise MineRuleError(reason, hint="Leave out one of the two options.")
        limit: object = self.max_patterns
        if not isinstance(limit, int) or isinstance(limit, bool) or limit < 1:
            reason = f"max_patterns must be a positive whole number, not {limit!r}."
            raise MineRuleError(reason, hint=f"The default is {MAX_PATTERNS:_}.")
