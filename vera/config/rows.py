"""Each override as it stands with one model: its value, whether it is live, and what another value would do."""

from msgspec import Struct

from vera.config.dotted import value_of, with_value
from vera.config.inert import overruled, why_inert
from vera.config.overrides import (
    BUDGET,
    CONTEXT_LIMIT,
    LIMIT,
    OVERRIDES,
    TARGET,
    TOKEN_TARGET,
    TOKEN_TRIGGER,
    TRIGGER,
    Override,
    Value,
)
from vera.config.policy import TRIGGER_FRACTION, TRIGGER_TOKENS, Policy, resolve
from vera.config.schema import Config
from vera.config.settings import Settings
from vera.errors import UsageError


class OverrideRow(Struct, frozen=True):
    """Stands for the top-level key. A value of None is the default."""

    override: Override
    settings: Settings
    policy: Policy
    model_ref: str
    served: int | None
    source: str

    @property
    def key(self) -> str:
        return self.override.key

    @property
    def label(self) -> str:
        return self.override.label

    @property
    def is_set(self) -> bool:
        return self.settings.is_set(self.key)

    @property
    def saved(self) -> Value | None:
        return value_of(self.settings.saved, self.key) if self.is_set else None

    @property
    def value(self) -> str:
        return self.show(self.saved)

    @property
    def live(self) -> bool:
        return not self.reason

    @property
    def presets(self) -> list[Value]:
        return [self.override.kind.parse(preset) for preset in self.override.presets.split()]

    @property
    def reason(self) -> str:
        """Why the row is inert; empty if it is live."""
        return why_inert(self.key, self.settings, self.policy, self.model_ref, self.show)

    @property
    def can_matter(self) -> bool:
        """Whether some value would take effect. A context limit above the model's window can be lowered."""
        if self.key == CONTEXT_LIMIT:
            return not overruled(self.key, self.settings, self.model_ref, self.show)
        return self.live

    @property
    def status(self) -> str:
        """What the row does in this conversation, or why it does nothing."""
        policy = self.policy
        if self.reason:
            return f"Inert: {self.reason}."
        status = f"Now: {self.override.effect(policy)}."
        if self.key in (LIMIT, BUDGET) and policy.asked_ceiling_bytes > policy.budget_bytes:
            limit, budget = self.show(policy.asked_ceiling_bytes), self.show(policy.budget_bytes)
            status += f" The budget ({budget}) holds the limit ({limit}) down."
        return status

    def show(self, value: Value | None) -> str:
        if value is None:
            value = self.override.applied(self.policy_with(None))
        return "none" if value is None else self.override.kind.show(value)

    def parse(self, text: str) -> Value | None:
        try:
            return None if text.strip().lower() == "default" else self.override.kind.parse(text)
        except ValueError as error:
            raise UsageError(f"{error}.") from None

    def effect_of(self, value: Value | None) -> str:
        """What choosing `value` would do here; empty if nothing."""
        if self.key == CONTEXT_LIMIT:
            return "the model's window" if value is None else f"at most {value:,} tokens"
        return self.override.effect(self.policy_with(value)) if self.live else ""

    def conflict(self, value: Value | None) -> str:
        """Why `value` must be refused; empty if it may be saved. The default always may."""
        trial = self.policy_with(value)
        if value is None or self.key not in (LIMIT, BUDGET) or trial.asked_ceiling_bytes <= trial.budget_bytes:
            return ""
        limit, budget = self.show(trial.asked_ceiling_bytes), self.show(trial.budget_bytes)
        advice = "Raise the budget first" if self.key == LIMIT else "Lower the limit first"
        return f"the tool result limit ({limit}) must not exceed the tool result budget ({budget}). {advice}."

    def doubt(self, value: Value | None) -> tuple[str, str] | None:
        """The target and the trigger, if `value` would leave the first at or above the second."""
        config = with_value(self.settings.saved, self.key, value).compaction
        if self.key in (TRIGGER, TARGET):
            target, trigger = config.target_fraction, config.trigger_fraction or TRIGGER_FRACTION
        elif self.key in (TOKEN_TRIGGER, TOKEN_TARGET):
            target, trigger = config.target_tokens, config.trigger_tokens or TRIGGER_TOKENS
        else:
            return None
        threshold = self.policy.auto and self.settings.temporary.threshold
        if threshold and self.key in (TARGET, TOKEN_TARGET) and self.live:
            trigger = min(trigger, threshold / 100 if self.key == TARGET else self.policy.trigger)
        return (self.show(target), self.show(trigger)) if target and target >= trigger else None

    def config_with(self, value: Value | None) -> Config:
        return with_value(self.settings.config_for(self.model_ref), self.key, value)

    def policy_with(self, value: Value | None) -> Policy:
        return resolve(self.config_with(value), self.settings.temporary, self.served, self.source)


def override_rows(
    settings: Settings, model_ref: str = "", served: int | None = None, source: str = ""
) -> list[OverrideRow]:
    """`served` and `source` are as for `resolve`."""
    policy = resolve(settings.config_for(model_ref), settings.temporary, served, source)
    return [OverrideRow(override, settings, policy, model_ref, served, source) for override in OVERRIDES]
