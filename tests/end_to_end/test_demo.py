import os
import signal

from reelrank.ops.ports import free_port
from tests.support.processes import is_alive, request, running
from tests.support.waiting import wait_until


def test_offline_the_demo_serves_the_sample_live_and_ctrl_c_stops_every_process(settings):
    port = free_port()
    settings = settings.model_copy(update={"data_url": f"http://127.0.0.1:{free_port()}/data.zip", "port": port})
    site = f"http://127.0.0.1:{port}"
    with running(settings, "demo") as demo:
        demo.wait_for_output(f"running at {site}")
        assert "built-in sample" in demo.output()
        status, page = request(f"{site}/movie_rankings")
        assert status == 200
        assert "generated" in page

        def all_votes():
            return sum(row["count"] for row in request(f"{site}/api/rankings?limit=1000")[1]["results"])

        in_batch = all_votes()
        wait_until(lambda: all_votes() > in_batch, "replayed ratings")
        [movie] = request(f"{site}/api/movies?q=amelie&limit=1")[1]["results"][:1]
        assert request(f"{site}/api/ratings", {"user_id": "me", "movie_id": movie["movie_id"], "rating": 0.5})[0] == 202
        [vote] = wait_until(lambda: request(f"{site}/api/users/me/ratings")[1]["results"], "the posted rating")
        assert (vote["movie_id"], vote["rating"]) == (movie["movie_id"], 0.5)

        demo.wait_for_output("blend-1 is live")
        wait_until(lambda: request(f"{site}/api/users/1/recommendations")[1]["model"] == "blend-1", "the model")

        family = demo.family()
        os.killpg(demo.process.pid, signal.SIGINT)
        assert demo.process.wait(60) == 0
        wait_until(lambda: not any(map(is_alive, family)), "every process to end")
        assert "Traceback" not in demo.output()
