"""CPU time and memory of the learner's two engines, and how quickly it refuses a model that is too large."""

import time
import tracemalloc

from markdown_table import print_table

from madp_audit.errors import UsageError
from madp_audit.maldp.calibration import NOISES
from madp_audit.maldp.training import Batch, Setup, run_training


def cpu_seconds(setup, episodes, seeds):
    run_training(setup, episodes=2, seeds=1, workers=1)  # imports and caches
    start = time.process_time()
    run_training(setup, episodes=episodes, seeds=seeds, workers=1)
    return time.process_time() - start


def episodes_rows():
    for noise, calibration in [("gaussian", "exact"), ("laplace", "exact"), ("gaussian", "textbook")]:
        setup = Setup(
            noise=noise, calibration=calibration, env="hard-to-learn", hard_for=1000, engine="episodes"
        )
        yield (
            noise,
            calibration,
            *(f"{1000 * seeds / cpu_seconds(setup, 1000, seeds):,.0f}" for seeds in (1, 16, 64)),
        )


def epochs_rows():
    for noise, calibration in [("gaussian", "textbook"), *((noise, "exact") for noise in NOISES)]:
        setup = Setup(noise=noise, calibration=calibration)
        yield noise, calibration, *(f"{cpu_seconds(setup, 10**12, seeds) / seeds:.3f}" for seeds in (8, 64))


def peak_megabytes(setup, episodes):
    """From the first replanning on."""

    def watch(snapshot):
        if not snapshot.episodes:
            tracemalloc.reset_peak()

    calibration = setup.calibrated(setup.environment(0, 0).model).calibration
    tracemalloc.start()
    Batch(setup, episodes, 0, range(8)).run(calibration, watch)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def memory_rows():
    for name, setup, lengths in [
        ("epochs", Setup(), (10**4, 10**16)),
        ("episodes", Setup(engine="episodes"), (100, 2000)),
        ("episodes, growth 2", Setup(engine="episodes", growth=2), (10**3, 10**5)),
    ]:
        yield (
            name,
            *(f"{peak_megabytes(setup, episodes):.2f} MB at K = {episodes:.0e}" for episodes in lengths),
        )


def refusal_rows():
    start = time.process_time()
    try:
        run_training(Setup(agents=12), episodes=10**12)
    except UsageError as error:
        yield 12, f"{time.process_time() - start:.4f}", error


if __name__ == "__main__":
    print("`episodes` on hard-to-learn (d = 5, H = 6, K = 1000): episodes a CPU second, summed over seeds\n")
    print_table(["noise", "calibration", "1 seed", "16 seeds", "64 seeds"], episodes_rows())
    print("`epochs` on the reference instance to K = 1e12: CPU seconds a seed\n")
    print_table(["noise", "calibration", "8 seeds", "64 seeds"], epochs_rows())
    print_table(["engine, 8 seeds", "peak, short run", "peak, long run"], memory_rows())
    print_table(["agents", "CPU seconds", "refusal"], refusal_rows())
