"""How a Dask fit scales with the points and the workers, and the memory that it takes."""

import resource
import time

import dask.array as da
from distributed import Client, LocalCluster

import bayespoly as bp

CHUNK = 2_000_000


def seconds_to_fit(count):
    rng = da.random.default_rng(0)
    x = rng.uniform(size=count, chunks=CHUNK)
    y = 1 + x * (2 - 3 * x) + rng.uniform(-1, 1, size=count, chunks=CHUNK)
    start = time.perf_counter()
    assert bp.fit(x, y).degree == 2
    return time.perf_counter() - start


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main():
    times = {}
    for workers, counts in ((1, [10**8]), (2, [10**7, 10**8, 10**9])):
        options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
        with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster) as client:
            seconds_to_fit(4 * CHUNK)  # The workers import the package.
            for count in counts:
                times[workers, count] = took = min(
                    seconds_to_fit(count) for _ in range(1 if count > 10**8 else 3)
                )
                memory = peak_gigabytes() + sum(client.run(peak_gigabytes).values())
                print(
                    f"{workers} worker(s), {count:.0e} points: {took:6.2f} s, "
                    f"{1e9 * took / count:.0f} ns a point, {memory:.2f} GB in all processes"
                )
    print(f"Two workers are {times[1, 10**8] / times[2, 10**8]:.2f} times as fast as one.")


if __name__ == "__main__":
    main()
