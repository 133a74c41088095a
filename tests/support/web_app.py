import threading
from contextlib import contextmanager

from werkzeug.serving import make_server

from reelrank.app import create_app


@contextmanager
def served_here(settings):
    """The app in a thread of this process, without the threads of a real worker. Yields settings with its port."""
    server = make_server("127.0.0.1", 0, create_app(settings), threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    try:
        yield settings.model_copy(update={"port": server.port})
    finally:
        server.shutdown()
