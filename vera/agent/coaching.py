"""Help for a model that does not call tools properly. One that does gets none."""

from collections.abc import Callable

from vera.config.paths import Paths
from vera.messages.chat import Model, Reply, Request, StreamEvent
from vera.project import Project
from vera.store.conversation import Conversation
from vera.tools.toolbox import Toolbox


class Coach:
    def __init__(self, paths: Paths, project: Project, conversation: Conversation, toolbox: Toolbox) -> None:
        self._paths, self._project, self._conversation, self._toolbox = paths, project, conversation, toolbox

    async def complete(self, model: Model, request: Request, on_event: Callable[[StreamEvent], None]) -> Reply:
        return await model.complete(request, on_event)
