"""The steps of MINE SEQUENCES, and of MINE RULE with SEQUENCE BY."""

from minerule_sql.binder.query import Thresholds
from minerule_sql.diagnostics import notes
from minerule_sql.diagnostics.causes import refusal
from minerule_sql.diagnostics.sequences import explain_emptiness
from minerule_sql.encode.events import EventEncoder
from minerule_sql.engines.sequences import SequenceEngine, Sequences
from minerule_sql.kernel.sequences.search import NOTHING
from minerule_sql.planner.plan import Plan
from minerule_sql.rules.filters import passing
from minerule_sql.rules.patterns import Patterns
from minerule_sql.rules.sequence_answer import answer
from minerule_sql.rules.sequences import all_of_them, find_sequences
from minerule_sql.runtime.limits import LimitError
from minerule_sql.runtime.run import Run
from minerule_sql.steps import IN_KERNEL, Answer, Note, Remark, Steps
from minerule_sql.tasks.groups import check_source
from minerule_sql.tasks.mine import has_no_pattern, note_small_partitions


def read_events(run: Run, thresholds: Thresholds | None) -> Steps[EventEncoder]:
    yield from map(Note, run.encoding.source.notes)
    if run.strategy.is_forced:
        yield Note(f"{run.strategy.reason} is about sets. Sequences are searched in the kernel.")
    encoder = EventEncoder(run)
    yield from encoder.encode(thresholds)
    yield from check_source(run)
    return encoder


def mine_sequences(run: Run, plan: Plan) -> Steps[Answer]:
    query = plan.query
    yield Remark("engine", f"-- sequences, in the compiled kernel, counting {query.source.unit}")
    encoder = yield from read_events(run, query.thresholds)
    engine = SequenceEngine(run, plan, encoder)
    yield from notes.unknown_members(plan.encoding, query.output.members)
    yield from engine.prepare()
    try:
        found = yield from _described(plan, encoder) if run.dry else find_sequences(engine, plan)
        yield from note_small_partitions(plan)
        result = yield from answer(run, found, encoder.totals)
    except LimitError as error:
        raise (yield from refusal(run, plan, error)) from None
    if (yield from has_no_pattern(run, found, result.rows)):
        yield from explain_emptiness(run, plan, engine)
    return result


def _described(plan: Plan, encoder: EventEncoder) -> Steps[Patterns]:
    """What a search would do, for EXPLAIN."""
    rounds = ", in rounds at falling supports" * plan.lowers_support
    yield Remark(f"search backwards, depth first{rounds}", IN_KERNEL)
    none = Sequences(plan, (), False, found=NOTHING, items=None, clock=encoder.clock)
    found = yield from passing(all_of_them(none))
    if plan.query.condensed:
        yield Remark("drop the redundant", IN_KERNEL)
    return found
