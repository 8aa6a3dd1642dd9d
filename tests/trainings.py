"""Interrupting a training."""

from scalebridge.ensemble.folder import LocalFolder
from scalebridge.surrogates.networks.training import CHECKPOINT_FILE


def interrupt_after(epochs, monkeypatch):
    """Ctrl-C comes once, when that many checkpoints are written. Gives the growing list of all files written."""
    write, written = LocalFolder.write, []

    def write_then_stop(folder, name, content):
        write(folder, name, content)
        written.append(name)
        if name == CHECKPOINT_FILE and written.count(name) == epochs:
            raise KeyboardInterrupt

    monkeypatch.setattr(LocalFolder, "write", write_then_stop)
    return written
