"""What a new conversation shows: a greeting and, with no model set up, the card that says how to get one."""

from collections.abc import Sequence
from pathlib import Path

from vera import __version__
from vera.config.units import round_size
from vera.providers.discovery import Offer
from vera.tui.text import short_path
from vera.tui.transcript.blocks import Fixed, TranscriptBlock
from vera.tui.transcript.parts import GAP, Heading, Part, Words

OFFERS_SHOWN = 4


def greeting(folder: Path) -> TranscriptBlock:
    return Fixed(
        Heading("◆", "primary", "Vera", short_path(folder), __version__),
        Words("/ commands · @ files · ! shell · Tab opens results · /help for keys", "muted"),
    )


def no_model_card(offers: Sequence[Offer], *, searching: bool) -> TranscriptBlock:
    found: list[Part] = [
        Heading("·", "muted", "", offer.ref, f"{round_size(offer.window)} window" if offer.window else "")
        for offer in offers[:OFFERS_SHOWN]
    ]
    if len(offers) > OFFERS_SHOWN:
        found.append(Words(f"and {len(offers) - OFFERS_SHOWN:,} more", "muted"))
    if offers:
        found.insert(0, Words("Found, and not used until you pick one:", "muted"))
    elif searching:
        found.append(Words("Looking for API keys and local servers…", "muted"))
    else:
        found.append(Words("No model was found through an API key or on a local server.", "muted"))
    return Fixed(
        Heading("!", "warning", "No model is set up yet"),
        GAP,
        Heading("", "", "/model", note="choose a model, or add an endpoint and its key"),
        Heading("", "", "/demo ", note="take an offline tour with a scripted stand-in"),
        GAP,
        *found,
    )
