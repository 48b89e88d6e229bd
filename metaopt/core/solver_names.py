"""The built-in solvers by name."""

from metaopt.core.registry import Registry

SOLVERS = Registry(
    "solver",
    {
        "ga": "metaopt.solvers.ga:GA",
        "ics-fso": "metaopt.solvers.ics_fso:ICSFSO",
        "hhfa": "metaopt.solvers.hhfa:HHFA",
        "ipso": "metaopt.solvers.ipso:IPSO",
        "random": "metaopt.solvers.random_search:RandomSearch",
    },
)

# Other libraries' algorithms, as "pymoo:ga". Each factory takes the name after the colon.
BRIDGES = Registry(
    "bridge",
    {
        "pymoo": "metaopt.solvers.bridges.pymoo:Pymoo",
        "optuna": "metaopt.solvers.bridges.optuna:Optuna",
        "deap": "metaopt.solvers.bridges.deap:Deap",
    },
)
