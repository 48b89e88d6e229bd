"""The built-in solvers by name."""

from metaopt.core.registry import Registry

SOLVERS = Registry(
    "solver",
    {
        "auto": "metaopt.solvers.auto:Auto",
        "ga": "metaopt.solvers.ga:GA",
        "ics-fso": "metaopt.solvers.ics_fso:ICSFSO",
        "hhfa": "metaopt.solvers.hhfa:HHFA",
        "ipso": "metaopt.solvers.ipso:IPSO",
        "random": "metaopt.solvers.random_search:RandomSearch",
        "fso": "metaopt.solvers.fso:FSO",
        "firefly": "metaopt.solvers.firefly:Firefly",
        "pso": "metaopt.solvers.pso:PSO",
        "sa-pso": "metaopt.solvers.sa_pso:SAPSO",
        "hh": "metaopt.solvers.hh:HH",
        "hhipso": "metaopt.solvers.hhipso:HHIPSO",
        "hh-archive": "metaopt.solvers.hh_archive:HHArchive",
        "gwo": "metaopt.solvers.gwo:GWO",
        "ga-gwo": "metaopt.solvers.ga_gwo:GAGWO",
        "chimp": "metaopt.solvers.chimp:Chimp",
        "squirrel": "metaopt.solvers.squirrel:Squirrel",
        "bat": "metaopt.solvers.bat:Bat",
        "spider-monkey": "metaopt.solvers.spider_monkey:SpiderMonkey",
        "annealing": "metaopt.solvers.annealing:Annealing",
        "one-plus-one": "metaopt.solvers.one_plus_one:OnePlusOne",
        "forward": "metaopt.solvers.forward:Forward",
        "backward": "metaopt.solvers.backward:Backward",
        "floating": "metaopt.solvers.floating:Floating",
        "exhaustive": "metaopt.solvers.exhaustive:Exhaustive",
        "nsga2": "metaopt.solvers.bridges.pymoo:NSGA2",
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
