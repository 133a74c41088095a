"""An S3 server: SeaweedFS, with all its parts in one process."""

import json
import shutil

from reelrank.domain.errors import ReelrankError
from reelrank.ops.services.base import LOOPBACK, Service
from reelrank.settings import WarehouseSettings
from reelrank.system.files import write_atomically
from reelrank.warehouse.master.storage import s3_files

_BUCKET = _ACCESS_KEY = "reelrank"
_PARTS = ("s3", "master", "volume", "filer")


class S3(Service):
    name = "s3"
    port_names = ("s3", *(f"seaweed_{part}" for part in _PARTS[1:]), *(f"seaweed_{part}_grpc" for part in _PARTS))
    not_ready = OSError

    def prepare(self) -> dict[str, list[str]]:
        if (weed := shutil.which("weed")) is None:
            raise ReelrankError(
                "The S3 server is SeaweedFS, and `weed` was not found on PATH. Install it.\n"
                "conda install -c conda-forge seaweedfs | macOS: brew install seaweedfs"
            )
        keys = {"accessKey": _ACCESS_KEY, "secretKey": self.password()}
        identity = {"name": _ACCESS_KEY, "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
        write_atomically(self.folder / "s3.json", json.dumps({"identities": [identity]}).encode())
        (self.folder / "data").mkdir(exist_ok=True)
        options: dict[str, object] = {"dir": "data", "ip": LOOPBACK, "ip.bind": LOOPBACK, "s3.ip.bind": LOOPBACK}
        for part in _PARTS:
            options[f"{part}.port"] = self.ports["s3" if part == "s3" else f"seaweed_{part}"]
            options[f"{part}.port.grpc"] = self.ports[f"seaweed_{part}_grpc"]
        options |= {
            "s3.config": "s3.json",
            "s3.port.iceberg": 0,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 1000,
            "volume.preStopSeconds": 0,
        }
        return {
            "s3": [weed, "server", "-s3", *(f"-{name}={value}" for name, value in (options | self.overrides).items())]
        }

    def exports(self) -> dict[str, str]:
        keys = {"s3_access_key": _ACCESS_KEY, "s3_secret_key": self.password()}
        return {"warehouse": f"s3a://{_BUCKET}/warehouse", "s3_endpoint": f"http://{self.address}", **keys}

    def probe(self) -> None:
        """It lists buckets before it can store a file."""
        files = s3_files(self.settings(), _BUCKET, allow_bucket_creation=True)
        files.create_dir(_BUCKET)
        with files.open_output_stream(f"{_BUCKET}/probe") as file:
            file.write(b"ready" * 1000)

    def settings(self) -> WarehouseSettings:
        return WarehouseSettings.model_validate(self.exports())
