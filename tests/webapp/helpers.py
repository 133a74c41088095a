import html
import os
import re
import subprocess
import sys
from contextlib import contextmanager


def rating(**changes):
    return {"user_id": "ann", "movie_id": "1", "rating": 3.5} | changes


def logged(site):
    return sum(site.log.extent().end.values())


def ruin(folder):
    """Put something that is not a database in the place of each one."""
    for path in list(folder.iterdir()):
        if path.suffix == ".sqlite":
            (junk := path.with_suffix(".junk")).write_text("not a database" * 100)
            junk.replace(path)
        else:
            path.unlink()


def words(response):
    """What a page says, without its markup."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def vote_form(client, movie_id="1"):
    page = client.get("/movie_ratings", query_string={"movie_id": movie_id}).text
    return {"movie_id": movie_id, "csrf_token": re.search(r'name="csrf_token" value="([^"]+)"', page)[1]}


def serve_command(settings, *flags):
    return [sys.executable, "-m", "reelrank", "--home", str(settings.home), "serve", *flags]


@contextmanager
def serving(settings, *flags, **environment):
    """The real command on a free port. Yields the process and its address."""
    command = serve_command(settings, "--port", "0", *flags)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            line = process.stderr.readline()
            assert line.startswith("Serving on http://127.0.0.1:"), line
            yield process, line.split()[-1]
        finally:
            process.terminate()
