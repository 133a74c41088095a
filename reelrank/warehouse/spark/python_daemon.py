"""Forks the Python workers of a local Spark, as PySpark's own daemon does, but from the installed package.

Spark puts its archives first on their path. From those, each start compiles PySpark anew, and each task reads
their directories again.
"""

import runpy
import sys

if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    sys.path_importer_cache.clear()
    runpy.run_module("pyspark.daemon", run_name="__main__")
