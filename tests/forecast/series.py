import numpy as np
import polars as pl


def linear_system(seed, *, periods=20, share=0.5, noise=1.0):
    """Two trajectories in each of two groups, of which the first keeps a share of its points."""
    rng = np.random.default_rng(seed)
    transition, observation = np.array([[0.99, 0], [1, 0.2]]), np.array([1.1, 0.8])
    rows = []
    for group, start in {"a": 5.0, "b": 7.0}.items():
        for trajectory in range(2):
            state = np.array([start, start])
            process_sd, observation_sd = noise * rng.uniform(0, [0.1, 1])
            for period in range(1, periods + 1):
                state = transition @ state + rng.normal(0, process_sd, 2)
                value = observation @ state + rng.normal(0, observation_sd)
                if group == "b" or rng.random() < share:
                    rows.append((group, trajectory, period, value))
    return pl.DataFrame(rows, ["group", "trajectory", "period", "value"], orient="row")


SPEC = {"sensitive": ["group"], "trajectory": "trajectory", "period": "period", "value": "value"}
