"""Vera's two palettes, as Textual themes for widgets and as named Rich styles for the transcript."""

from msgspec import Struct
from textual.theme import Theme


class Palette(Struct, frozen=True):
    dark: bool
    background: str
    surface: str
    panel: str
    text: str
    muted: str
    faint: str
    primary: str
    secondary: str
    accent: str
    success: str
    warning: str
    error: str
    added: str
    removed: str
    added_word: str
    removed_word: str

    def theme(self, name: str, *, colour: bool) -> Theme:
        """Without `colour`, cursors show in reverse video, since no background can mark them."""
        cursor = "none" if colour else "reverse"
        return Theme(
            name=name,
            dark=self.dark,
            background=self.background,
            surface=self.surface,
            panel=self.panel,
            foreground=self.text,
            primary=self.primary,
            secondary=self.secondary,
            accent=self.accent,
            success=self.success,
            warning=self.warning,
            error=self.error,
            variables={
                "text-muted": self.muted,
                "border": self.primary,
                "border-blurred": self.faint,
                "scrollbar": self.faint,
                "scrollbar-background": self.background,
                "block-cursor-background": self.panel,
                "block-cursor-foreground": self.text,
                "block-cursor-text-style": "bold" if colour else "bold reverse",
                "block-cursor-blurred-background": self.panel,
                "block-cursor-blurred-text-style": cursor,
                "input-cursor-text-style": cursor,
            },
        )

    def styles(self, *, colour: bool) -> dict[str, str]:
        return {
            "text": f"{self.text} on {self.background}",
            "muted": self.muted,
            "faint": self.faint,
            "aside": f"italic {self.muted}",
            "primary": self.primary,
            "secondary": self.secondary,
            "accent": self.accent,
            "success": self.success,
            "warning": self.warning,
            "error": self.error,
            "heading": f"bold {self.primary}",
            "band": f"on {self.surface}",
            "added": f"on {self.added}",
            "removed": f"on {self.removed}",
            "added-word": f"on {self.added_word}" if colour else "bold underline",
            "removed-word": f"on {self.removed_word}" if colour else "bold underline",
        }


PALETTES = {
    "vera-dark": Palette(
        dark=True,
        background="#16181d",
        surface="#21242b",
        panel="#303540",
        text="#d9dce3",
        muted="#8d94a3",
        faint="#434956",
        primary="#82aee8",
        secondary="#b49de0",
        accent="#6fc5c0",
        success="#8fc78a",
        warning="#e3b86d",
        error="#ec8585",
        added="#1b2a20",
        removed="#2f1e22",
        added_word="#27492f",
        removed_word="#592a31",
    ),
    "vera-light": Palette(
        dark=False,
        background="#fbfaf7",
        surface="#efede7",
        panel="#dfddd5",
        text="#262a31",
        muted="#666c78",
        faint="#c4c3bd",
        primary="#2a62b0",
        secondary="#7648b5",
        accent="#12767a",
        success="#2b7433",
        warning="#946200",
        error="#b93333",
        added="#e4f2e1",
        removed="#fae6e3",
        added_word="#bce3b6",
        removed_word="#f4bfb8",
    ),
}
