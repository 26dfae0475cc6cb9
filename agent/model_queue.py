"""What a pass does when every model slot is taken.

Only passes in the `new` lane wait. The `resume` lane carries approved purchases, so a pass there
moves its run to the other lane.
"""

from django.db import close_old_connections
from django.utils import timezone

from agent.llm.concurrency import QUIET_SECONDS, Slot
from agent.models import Run
from agent.signals import run_changed
from agent.transcript import Transcript
from agent.workspace import Workspace


def wait(work: Workspace, slot: Slot) -> None:
    """Wait for a free slot. The wait does not count towards the run's timeout."""
    with work.lease.idle():
        close_old_connections()
        if not slot.take(QUIET_SECONDS):
            if not work.run.waits_for_model:
                _show_waiting(work, True)
                close_old_connections()
            slot.take(None)


def leave(work: Workspace) -> None:
    _show_waiting(work, False)
    work.transcript = Transcript(work.run)  # The traveller may have written meanwhile.


def change_lane(work: Workspace) -> None:
    """End this pass, and leave the run due in the lane where waiting holds nobody up."""
    with work.transaction():
        work.transcript.save()
        work.lease.renew(due_at=None)
        work.release(due_at=timezone.now(), waits_for_model=True)
    work.is_over, work.next_lane = True, "new"


def _show_waiting(work: Workspace, is_waiting: bool) -> None:
    """Let pages in any process see whether the run waits for the model."""
    with work.transaction():
        work.transcript.save()
        work.lease.renew(waits_for_model=is_waiting)
        work.run.waits_for_model = is_waiting
        run_changed.send(Run, run=work.run)
