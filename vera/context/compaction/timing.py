"""Decides whether a trim pass is worth running now, and how deep it goes."""

from vera.config.policy import BUDGET_SHARE
from vera.context.compaction.excerpts import with_excerpts
from vera.context.compaction.ranking import Tier
from vera.context.compaction.trim import Savings, Trimmer, TrimPlan, from_first_change
from vera.context.compaction.tuning import CACHE_SECONDS, FIRST_GAIN, LATER_GAIN, UNDER_BUDGET
from vera.context.items import total
from vera.context.projection import trimmed_by
from vera.context.snapshot import Snapshot
from vera.messages.entries import AssistantEntry, Rewrite

Pass = tuple[Rewrite, ...]


def is_cache_cold(snapshot: Snapshot, now: float) -> bool:
    replies = (entry for entry in reversed(snapshot.live) if isinstance(entry, AssistantEntry))
    return (last := next(replies, None)) is not None and now - last.at > CACHE_SECONDS


def pass_to_run(snapshot: Snapshot, size: int, savings: Savings, *, is_first: bool, is_cold: bool) -> Pass:
    """Empty if none is worth running. `size` is that of the next request, in the model's tokens."""
    policy, trimmer = snapshot.policy, Trimmer(snapshot, savings)
    budget = snapshot.local(policy.budget)
    if policy.budget_is_set and trimmer.held() > budget:
        spare = trimmer.held(Tier.IN_HAND) <= budget
        return _written(trimmer.plan(int(budget * UNDER_BUDGET), spare_work_in_hand=spare), size, savings)
    if size > policy.summarize_at:
        return _written(_before_a_summary(snapshot, size, trimmer), size, savings)
    if size <= policy.trim_at:
        return ()
    plan = trimmer.plan(budget)
    if plan.gain >= snapshot.share(FIRST_GAIN if is_first or is_cold else LATER_GAIN):
        return _written(plan, size, savings)
    if not policy.is_lean or not plan.gain or (plan.gain < plan.spoiled and not is_cold):
        return ()
    rewrites = _written(plan, size, savings)
    return rewrites if is_cold or _repays(snapshot, rewrites) else ()


def _written(plan: TrimPlan | None, size: int, savings: Savings) -> Pass:
    """Excerpts come on top of a default budget, but must not eat up the gain or bring on a summary."""
    if plan is None or not plan.freed:
        return ()
    snapshot, policy, rewrites = plan.snapshot, plan.snapshot.policy, plan.rewrites()
    if policy.budget_is_set:
        return rewrites
    needed = max(snapshot.local(size - policy.summarize_at), plan.gain // 2)
    room = min(snapshot.local(policy.budget), snapshot.share(BUDGET_SHARE), plan.freed - needed)
    return with_excerpts(snapshot, rewrites, room, savings.follower)


def _repays(snapshot: Snapshot, rewrites: Pass) -> bool:
    """A token costs about twelve times as much to cache as to read, so such a pass is repaid in a dozen steps."""
    after = trimmed_by(snapshot.items, rewrites)
    return total(snapshot.items) - total(after) >= from_first_change(after, {rewrite.target for rewrite in rewrites})


def _before_a_summary(snapshot: Snapshot, size: int, trimmer: Trimmer) -> TrimPlan | None:
    """The work in hand goes only if that saves the summary, or the wait for it."""
    policy = snapshot.policy
    budget, least = snapshot.local(policy.budget), snapshot.share(FIRST_GAIN)
    past_the_trigger, past_the_window = (snapshot.local(size - at) for at in (policy.summarize_at, policy.max_request))
    plan = trimmer.plan(budget)
    if plan.gain < max(past_the_trigger, least):
        # Of that work, no more goes than makes room for a good many steps.
        allowed = max(trimmer.held() - past_the_trigger - snapshot.share(LATER_GAIN), budget)
        deeper = trimmer.plan(allowed, spare_work_in_hand=False)
        if deeper.gain >= max(past_the_trigger, least) or plan.freed < past_the_window <= deeper.freed:
            return deeper
    return plan if plan.gain >= least or 0 < past_the_window <= plan.freed else None
