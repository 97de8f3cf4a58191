"""Plans one trim pass: which results and arguments become notes, and which steps become one line."""

from collections.abc import Container, Iterator, Sequence
from itertools import dropwhile, groupby
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from vera.context.compaction.excerpts import without_excerpts
from vera.context.compaction.notes import fold, note_for
from vera.context.compaction.ranking import Holds, Tier, TrimRanking
from vera.context.compaction.regions import RegionFollower
from vera.context.compaction.tuning import BIG, CHANGING_FILES_PART, SHORTEST_FOLD
from vera.context.items import Item, steps, total
from vera.context.snapshot import Snapshot
from vera.messages.entries import Rewrite, UserEntry


class _Candidate(NamedTuple):
    """An item that a note would make smaller."""

    item: Item
    step: Sequence[Item]
    tier: Tier
    holds: Holds
    saving: int


def _savings(candidates: Sequence[_Candidate]) -> int:
    return sum(candidate.saving for candidate in candidates)


def from_first_change(items: Sequence[Item], changed: Container[int]) -> int:
    """The tokens of the first changed item and all after it."""
    return total(list(dropwhile(lambda item: item.id not in changed, items)))


class TrimPlan(Struct, frozen=True):
    """Sizes are in local tokens."""

    snapshot: Snapshot
    going: Sequence[_Candidate]
    runs: Sequence[Sequence[Item]]  # of steps to fold
    gain: int

    @property
    def spoiled(self) -> int:
        """What the provider would have to cache anew, excerpts aside."""
        return from_first_change(self.snapshot.items, self._changed()) - self.gain

    @property
    def freed(self) -> int:
        """The gain, if no new excerpts take the place of the old."""
        items = {item.id: item for item in self.snapshot.items}
        bare = without_excerpts(self.snapshot, skipping=self._changed())
        return self.gain + sum(items[rewrite.target].saving(rewrite) for rewrite in bare)

    def _changed(self) -> set[int]:
        return {candidate.item.id for candidate in self.going} | {item.id for run in self.runs for item in run}

    def rewrites(self) -> tuple[Rewrite, ...]:
        notes = [note_for(going.item, going.step, replaced=going.tier == Tier.REPLACED) for going in self.going]
        folds = [fold(run, self.snapshot.folder) for run in self.runs]
        bare = without_excerpts(self.snapshot, skipping=self._changed())
        return tuple(sorted(filter(None, (*notes, *folds, *bare)), key=lambda rewrite: rewrite.target))


class Savings:
    """What notes and folds would save, and the regions for excerpts. A pass may be planned at many steps."""

    def __init__(self) -> None:
        self._of_notes: dict[tuple[int, int], int] = {}
        self._fold_sizes: dict[tuple[int, int], int] = {}
        self.follower = RegionFollower()

    def of_note(self, item: Item, step: Sequence[Item]) -> int:
        if (key := (item.id, item.tokens)) not in self._of_notes:
            note = note_for(item, step)
            self._of_notes[key] = item.saving(note) if note else 0
        return self._of_notes[key]

    def of_fold(self, run: Sequence[Item], folder: str) -> int:
        if (key := (run[0].id, run[-1].id)) not in self._fold_sizes:
            self._fold_sizes[key] = fold(run, folder).tokens
        return total(run) - self._fold_sizes[key]


class Trimmer:
    """Plans passes over one snapshot. Budgets are in local tokens."""

    def __init__(self, snapshot: Snapshot, savings: Savings | None = None) -> None:
        self._snapshot = snapshot
        self._savings = savings or Savings()
        self._ranking = TrimRanking(snapshot)
        self._steps = list(steps(snapshot.items))
        self._tiers: dict[Tier, list[_Candidate]] = {tier: [] for tier in Tier}
        for step in self._steps:
            for item in step:
                if candidate := self._candidate(item, step):
                    self._tiers[candidate.tier].append(candidate)

    def _candidate(self, item: Item, step: Sequence[Item]) -> _Candidate | None:
        has_tool_text = len(step) > 1 or (isinstance(item.entry, UserEntry) and item.entry.attachments)
        if item.is_note or not has_tool_text:
            return None
        tier = self._ranking.tier(item)
        least = 1 if tier == Tier.REPLACED else BIG  # however small, an outdated copy must not look current
        if item.tokens > least and (saving := self._savings.of_note(item, step)) >= least:
            return _Candidate(item, step, tier, self._ranking.holds(item), saving)
        return None

    def held(self, lowest: Tier = Tier.REPLACED) -> int:
        """The results and arguments that are still whole, from this tier up."""
        return sum(_savings(self._tiers[tier]) for tier in Tier if tier >= lowest)

    def items_in_hand(self) -> Sequence[Item]:
        """The running turn from the first step that holds work in hand."""
        for index, step in enumerate(self._steps):
            if len(step) > 1 and any(self._ranking.tier(item) == Tier.IN_HAND for item in step):
                return [item for later in self._steps[index:] for item in later]
        return self._steps[-1]

    def plan(self, budget: int, *, spare_work_in_hand: bool = True) -> TrimPlan:
        """Leave at most `budget` whole, apart from what is spared or untouchable."""
        staying, is_over_budget = self._staying(budget, spare_work_in_hand)
        kept = {candidate.item.id for candidate in staying}
        unfolded = kept.union(self._ranking.changes_to(kept))
        runs = list(self._spent_runs(unfolded, 1 if is_over_budget else self._snapshot.policy.stub_after_turns))
        settled = kept | {item.id for run in runs for item in run}
        going = [candidate for tier in self._tiers.values() for candidate in tier if candidate.item.id not in settled]
        folded = sum(self._savings.of_fold(run, self._snapshot.folder) for run in runs)
        return TrimPlan(self._snapshot, going, runs, folded + _savings(going))

    def _staying(self, budget: int, spare_work_in_hand: bool) -> tuple[list[_Candidate], bool]:
        """Whole tiers from the top, then the best of the first that does not fit, if there is such a one."""
        staying = list(self._tiers[Tier.UNTOUCHABLE])
        for tier in (Tier.IN_HAND, Tier.RUNNING, Tier.FINISHED):
            room = max(budget - _savings(staying), 0)
            wanted = [candidate for candidate in self._tiers[tier] if not self._is_old(candidate)]
            if _savings(wanted) <= room or (tier == Tier.IN_HAND and spare_work_in_hand):
                staying += wanted
                continue
            for_changing_files = room
            if tier == Tier.RUNNING and spare_work_in_hand and not self._snapshot.policy.budget_is_set:
                for_changing_files = max(room, int(budget * CHANGING_FILES_PART))
            return [*staying, *self._best(wanted, room, for_changing_files)], True
        return staying, False

    def _is_old(self, candidate: _Candidate) -> bool:
        turns = self._snapshot.turn - candidate.item.turn
        return turns >= self._snapshot.policy.stub_after_turns and candidate.holds != Holds.FILE_BEING_CHANGED

    def _best(self, tier: Sequence[_Candidate], room: int, for_changing_files: int) -> Iterator[_Candidate]:
        """What stays of a tier that does not fit: newest first, and files being changed before the rest."""
        if tier[0].tier == Tier.IN_HAND:
            order = sorted(tier, key=lambda c: (self._ranking.is_latest_failure(c.item), c.item.id), reverse=True)
        else:  # old output is seldom looked at again, so it goes even where it would fit
            order = sorted((c for c in tier if c.holds != Holds.OUTPUT), key=lambda c: (-c.holds, -c.item.id))
        changed_unseen: set[str] = set()  # without a change, the copies before it would look current
        used = 0
        for candidate in order:
            copies = self._ranking.copies_in(candidate.item)
            limit = for_changing_files if candidate.holds == Holds.FILE_BEING_CHANGED else room
            if used + candidate.saving <= limit and not any(copy.subject in changed_unseen for copy in copies):
                used += candidate.saving
                yield candidate
            else:
                changed_unseen.update(copy.subject for copy in copies if copy.effect == "changed")

    def _spent_runs(self, kept: set[int], turns_old: int) -> Iterator[list[Item]]:
        """Runs of tool steps in finished turns. The turn's closing reply says what came of them."""
        last_turn = self._snapshot.turn - turns_old

        def is_spent(step: Sequence[Item]) -> bool:
            if len(step) == 1 or step[0].turn > last_turn:
                return False
            return not any(item.id in kept or self._ranking.tier(item) == Tier.UNTOUCHABLE for item in step)

        for spent, group in groupby(self._steps, is_spent):
            if spent and len(spent_steps := list(group)) >= SHORTEST_FOLD:
                run = [item for step in spent_steps for item in step]
                if self._savings.of_fold(run, self._snapshot.folder) > 0:
                    yield run


def fold_all_steps(snapshot: Snapshot) -> tuple[Rewrite, ...]:
    """The deepest pass there is, for when the latest turn has finished."""
    finished = replace(snapshot, turn=snapshot.turn + snapshot.policy.stub_after_turns)
    return Trimmer(finished).plan(0).rewrites()
