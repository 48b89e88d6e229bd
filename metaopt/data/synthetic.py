"""Synthetic flows whose useful columns are known. They only look like traffic."""

import numpy as np
import pandas as pd

from metaopt.core.errors import InputError
from metaopt.data.dataset import Dataset
from metaopt.data.sampling import apportion
from metaopt.data.sides import generator

_MIX = {
    "benign": 0.60,
    "flood": 0.08,
    "port-scan": 0.07,
    "brute-force": 0.06,
    "exfiltration": 0.06,
    "botnet": 0.11,
    "backdoor": 0.015,
    "worm": 0.005,
}
# Each of these is unusually high in one attack.
_MARKS = {"packets_per_second": "flood", "distinct_ports": "port-scan", "bytes_out": "exfiltration"}
# Benign flows are long with long gaps, or short with short gaps; a botnet's are long with short.
_PAIR = ("duration", "mean_gap")
# Noisier measurements of an informative column.
_ECHOES = {
    "bytes_per_second": "packets_per_second",
    "peak_packet_rate": "packets_per_second",
    "distinct_hosts": "distinct_ports",
    "syn_count": "distinct_ports",
    "packets_out": "bytes_out",
    "payload_out": "bytes_out",
}
_NOISE = (
    "bytes_in packets_in payload_in header_bytes min_packet_size max_packet_size "
    "mean_packet_size packet_size_spread window_out window_in round_trip_time jitter "
    "handshake_time idle_time active_time ack_count push_count retransmissions out_of_order "
    "segment_size bulk_rate subflow_bytes host_flows service_flows "
    "urgent_count"
)
_NOISE_CATEGORIES = {
    "protocol": {"tcp": 0.7, "udp": 0.25, "icmp": 0.05},
    "service": {"http": 0.3, "tls": 0.3, "dns": 0.2, "smtp": 0.1, "ssh": 0.06, "ftp": 0.04},
    "zone": {"office": 0.5, "servers": 0.3, "guest": 0.2},
}
_PLANTED = len(_MARKS) + 1 + len(_PAIR)
_FEWEST_ROWS = 50
_SHIFT = 7.0  # standard deviations between a marked flow and an ordinary one
_ECHO_NOISE = 2.0


def synthetic_traffic(rows: int = 6000, *, seed: int | None = 0, features: int = 40) -> Dataset:
    """Synthetic benign and attack flows, with each column's role in `Dataset.planted`.

    Six columns hold all that can be known. Four are informative: each marks one common attack,
    and two rare attacks show weakly in them. Two are interacting: together they mark the botnet,
    while each alone is distributed alike in both classes. Six redundant columns are noisier
    measurements of informative ones, and the rest is noise. The columns come in random order.

    Parameters
    ----------
    features : int
        The number of columns, 6 or more. Noise fills what is left after 12.
    """
    if rows < _FEWEST_ROWS or features < _PLANTED:
        raise InputError(
            f"Synthetic traffic needs at least {_FEWEST_ROWS} rows and {_PLANTED} features, "
            f"not {rows} and {features}."
        )
    rng = generator(seed)
    counts = 1 + apportion(rows - len(_MIX), np.array(list(_MIX.values())))
    codes = rng.permutation(np.repeat(np.arange(len(_MIX)), counts))
    kinds = pd.Categorical.from_codes(codes, list(_MIX))

    columns, planted = _signal(kinds, rng)
    names = [*columns, *_NOISE_CATEGORIES, *_NOISE.split()]
    names = [*names, *(f"counter_{i}" for i in range(1, features - len(names) + 1))][:features]
    names = [names[i] for i in rng.permutation(features)]
    words = {"state": columns.pop("state")} | {
        name: _categories(shares, rows, rng)
        for name, shares in _NOISE_CATEGORIES.items()
        if name in names
    }
    numeric = [name for name in names if name not in words]
    numbers = np.empty((len(numeric), rows), np.float32)
    for values, name in zip(numbers, numeric, strict=True):
        level = columns[name] if name in columns else rng.standard_normal(rows, np.float32)
        # Heavy-tailed and positive, as sizes and rates are.
        values[:] = np.exp(rng.uniform(3, 7) + rng.uniform(0.3, 0.6) * level).round(1)
    X = pd.DataFrame(numbers.T, columns=numeric, copy=False)
    for position, name in enumerate(names):
        if name in words:
            X.insert(position, name, words[name])

    seconds = np.cumsum(rng.exponential(1.0, rows))
    time = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, unit="s").round("ms"))
    hosts = _categories({f"192.0.2.{i}": 1 / 40 for i in range(1, 41)}, rows, rng)
    return Dataset(
        X=X,
        y=(codes > 0).astype(np.int64),
        attack_types=pd.Series(kinds, name="attack_type"),
        identifiers=pd.DataFrame({"timestamp": time, "source_ip": hosts}),
        time=time,
        name="synthetic traffic",
        synthetic=True,
        planted={name: planted.get(name, "noise") for name in names},
        set_aside={"timestamp": "an identifier", "source_ip": "an identifier"},
    )


def _signal(kinds: pd.Categorical, rng: np.random.Generator) -> tuple[dict, dict[str, str]]:
    """The columns that depend on the attack, numbers on a normal scale, and their roles."""
    rows = len(kinds)
    columns: dict = {
        name: rng.standard_normal(rows, np.float32) + np.float32(_SHIFT) * (kinds == attack)
        for name, attack in _MARKS.items()
    }
    columns["bytes_out"][kinds == "backdoor"] += 0.8 * _SHIFT
    for name in ("packets_per_second", "distinct_ports"):
        columns[name][kinds == "worm"] += 0.6 * _SHIFT

    columns["state"] = _categories(
        {"closed": 0.6, "open": 0.3, "reset": 0.1, "rejected": 0}, rows, rng
    )
    columns["state"][kinds == "brute-force"] = "rejected"
    planted = dict.fromkeys(columns, "informative")

    # As many other attacks cross the pair the opposite way, which hides it from one-column scores.
    botnet = kinds == "botnet"
    others = np.flatnonzero((kinds != "benign") & ~botnet)
    crossed = np.isin(np.arange(rows), rng.permutation(others)[: botnet.sum()])
    long = ((rng.random(rows) < 0.5) | botnet) & ~crossed
    for name, high in zip(_PAIR, (long, long ^ (botnet | crossed)), strict=True):
        columns[name] = rng.standard_normal(rows, np.float32) + np.float32(_SHIFT) * high
        planted[name] = "interacting"

    for name, source in _ECHOES.items():
        columns[name] = columns[source] + _ECHO_NOISE * rng.standard_normal(rows, np.float32)
        planted[name] = "redundant"
    return columns, planted


def _categories(shares: dict[str, float], rows: int, rng: np.random.Generator) -> pd.Categorical:
    codes = rng.choice(len(shares), rows, p=list(shares.values()))
    return pd.Categorical.from_codes(codes, list(shares))
