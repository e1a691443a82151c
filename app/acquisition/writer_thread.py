"""The bounded queue between the camera and the disk."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from unlensed.app.runs.run_writer import RunWriter
from unlensed.app.runs.shots import Shot
from unlensed.drivers.camera.protocol import Frame
from unlensed.drivers.waiting import result_of

QUEUE_BYTES = 2**30
_QUEUE_FRAMES = 20_000


class WriterThread:
    """A frame that has been put is written, or an error says why not."""

    def __init__(self, writer: RunWriter) -> None:
        self._writer = writer
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="writer")
        self._queued: deque[Future[None]] = deque()
        self._failure: Exception | None = None

    def put(self, frame: Frame, shot: Shot, *, wait: bool) -> None:
        room = min(max(QUEUE_BYTES // frame.pixels.nbytes, 2), _QUEUE_FRAMES)
        while self._queued and (self._queued[0].done() or (wait and len(self._queued) >= room)):
            result_of(self._queued.popleft())
        self.check()
        if len(self._queued) >= room:
            raise OSError("the disk cannot keep up with the camera; lower the rate or the region")
        self._newest = frame
        self._queued.append(self._thread.submit(self._write, frame, shot))

    def check(self) -> None:
        if self._failure:
            raise self._failure
        self._writer.check()

    def drain(self) -> None:
        """Until every frame is on the disk. `check` then tells if one is not."""
        if self._queued:
            result_of(self._queued[-1])
        self._thread.shutdown()
        self._writer.settle()

    def _write(self, frame: Frame, shot: Shot) -> None:
        if not self._failure:  # going on after a failure would leave a hole in the run
            try:
                self._writer.add(frame, shot)
                if frame is self._newest:  # frames that are waiting come first
                    self._writer.list_frames_if_due()
            except Exception as error:
                self._failure = error
