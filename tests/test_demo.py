from vera.demo.tour import Tour
from vera.messages.events import Notice


async def test_the_tour_shows_a_cap_a_trim_a_summary_and_the_wall_and_leaves_nothing(home):
    tour, said = Tour(pace=0), []
    session = tour.open_session()
    session.listeners.append(lambda event: isinstance(event, Notice) and said.append(event.text))
    await session.start()
    await tour.play(session.send)
    stages = ["Sandbox:" if session.is_sandboxed else "Commands", "Cap:", "Trim:", "Summary:", "Checkpoint:"]
    assert sorted(text.split()[0] for text in said) == sorted(["Demo.", *stages, "The", "Your"])
    assert "the wall" in said[-2] and not any(entry.type == "notice" for entry in session.conversation.live)
    assert said[-2].count("\n") < 15  # with the closing line, it fits 24 rows
    assert any("303 passed, 0 failed" in getattr(entry, "text", "") for entry in session.conversation.live)
    assert await session.send("anything else")
    await session.aclose()
    tour.close()
    assert not session.folder.exists() and not list(home.iterdir())
