import psutil


def has_ended(process):
    """In a container, nobody may be there to collect an orphan's status."""
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def break_torch(monkeypatch, folder, code):
    """Processes that are spawned from now on run `code` when they import torch."""
    (folder / "torch.py").write_text(code)
    monkeypatch.syspath_prepend(folder)
