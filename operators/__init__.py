"""Pure array functions from which solvers are composed. Each takes its random generator."""

from metaopt.operators.attraction import (
    attract,
    attract_to_brighter,
    encircle,
    follow,
    glide,
    velocity,
)
from metaopt.operators.bounds import clip, to_box, to_cube
from metaopt.operators.crossover import blend, differential, uniform_crossover
from metaopt.operators.diffusion import forage, jitter, levy, migrate, signs
from metaopt.operators.mutation import (
    Mutation,
    choose_genes,
    draw_mutation,
    mutate,
    perturb,
    repair,
    reset,
)
from metaopt.operators.prefixes import prefix_points
from metaopt.operators.selection import (
    fittest,
    partners,
    replace,
    roulette,
    spread,
    survivors,
    tolerance,
    tournament,
    upper_confidence,
)
from metaopt.operators.transfer import S_SHAPED, TRANSFERS, V_SHAPED, draw_bits

__all__ = [
    "S_SHAPED",
    "TRANSFERS",
    "V_SHAPED",
    "Mutation",
    "attract",
    "attract_to_brighter",
    "blend",
    "choose_genes",
    "clip",
    "differential",
    "draw_bits",
    "draw_mutation",
    "encircle",
    "fittest",
    "follow",
    "forage",
    "glide",
    "jitter",
    "levy",
    "migrate",
    "mutate",
    "partners",
    "perturb",
    "prefix_points",
    "repair",
    "replace",
    "reset",
    "roulette",
    "signs",
    "spread",
    "survivors",
    "to_box",
    "to_cube",
    "tolerance",
    "tournament",
    "uniform_crossover",
    "upper_confidence",
    "velocity",
]
