"""Decides whether a trim pass is worth running now, and how deep it goes."""

from vera.config.policy import BUDGET_SHARE
from vera.context.compaction.ranking import Tier
from vera.context.compaction.trim import Savings, Trimmer, TrimPlan
from vera.context.compaction.tuning import CACHE_SECONDS, FIRST_GAIN, LATER_GAIN, UNDER_BUDGET
from vera.context.snapshot import Snapshot
from vera.messages.entries import AssistantEntry


def is_cache_cold(snapshot: Snapshot, now: float) -> bool:
    replies = (entry for entry in reversed(snapshot.live) if isinstance(entry, AssistantEntry))
    return (last := next(replies, None)) is not None and now - last.at > CACHE_SECONDS


def pass_to_run(snapshot: Snapshot, size: int, savings: Savings, *, is_first: bool, is_cold: bool) -> TrimPlan | None:
    """`size` is that of the next request, in the model's tokens."""
    policy, trimmer = snapshot.policy, Trimmer(snapshot, savings)
    budget = snapshot.local(policy.budget)
    if policy.budget_is_set and trimmer.held() > budget:
        return trimmer.plan(int(budget * UNDER_BUDGET), spare_work_in_hand=trimmer.held(Tier.IN_HAND) <= budget)
    if size > policy.summarize_at:
        return _before_a_summary(snapshot, size, trimmer)
    if size <= policy.trim_at:
        return None
    plan = trimmer.plan(budget)
    # A token costs about twelve times as much to cache as to read, so this much is repaid in a dozen steps.
    if policy.is_lean and plan.gain and (is_cold or plan.gain >= plan.spoiled):
        return plan
    return plan if plan.gain >= snapshot.share(FIRST_GAIN if is_first or is_cold else LATER_GAIN) else None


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
        if deeper.gain >= max(past_the_trigger, least) or plan.gain < past_the_window <= deeper.gain:
            return deeper
    return plan if plan.gain >= least or 0 < past_the_window <= plan.gain else None


def room_for_excerpts(plan: TrimPlan, size: int) -> int:
    """They come on top of a default budget, but must not eat up the pass's gain or bring on a summary."""
    snapshot, policy = plan.snapshot, plan.snapshot.policy
    if policy.budget_is_set:
        return 0
    needed = max(snapshot.local(size - policy.summarize_at), plan.gain // 2)
    return min(snapshot.local(policy.budget), snapshot.share(BUDGET_SHARE), plan.freed - needed)
