"""One thread against all, and the serial share that Amdahl's law infers from the two.

python benchmarks/threads.py DATA C=10 gamma=2    # a LIBSVM or NPZ file, used unscaled
"""

import sys
import timeit
from pathlib import Path

from machines import parameter, read

from margrave import SVC
from margrave.runtime.cores import available_cores


def main(path, *words):
    X, y = read(Path(path), dense=False, scale=False)
    cores, params = available_cores(), dict(map(parameter, words))
    times = {1: [], cores: []}
    for n_jobs in [cores, 1] * 3:  # in turn, as a machine's speed drifts
        model = SVC(n_jobs=n_jobs, **params)
        times[n_jobs].append(timeit.timeit(lambda model=model: model.fit(X, y), number=1))
    one, many = min(times[1]), min(times[cores])
    serial = (cores * many / one - 1) / max(cores - 1, 1)
    print(f"1 thread {one:.2f} s, all {many:.2f} s: {one / many:.2f}x, {serial:.0%} serial")


if __name__ == "__main__":
    main(*sys.argv[1:])
