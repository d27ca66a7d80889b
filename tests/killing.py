"""SIGKILL at a chosen moment, for a script that tests run in a process of its own."""

import os
import signal
import sys

_CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir")


def killed_at(moment, folder, work):
    """Do `work` in a child, which is killed just before its change number `moment` in `folder`.

    The result is whether that moment came.
    """
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0
    changes = []

    def on_change():
        if len(changes) == moment:
            os.kill(os.getpid(), signal.SIGKILL)
        changes.append(None)

    try:
        watch(folder, on_change)
        work()
        os._exit(0)
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)


def watch(folder, on_change):
    """For the rest of this process. Paths that are relative are those of `shutil.rmtree`."""

    def hook(event, arguments):
        if event in _CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            path = str(arguments[0])
            if path.startswith(str(folder)) or (event != "open" and os.sep not in path):
                on_change()

    sys.addaudithook(hook)
