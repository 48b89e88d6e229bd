"""The high level of the hyper-heuristics, which learns the operator to give each agent."""

from collections import deque

import numpy as np

from metaopt.operators import upper_confidence

# An operator is judged by this many of its latest uses, since what works changes during a run.
_MEMORY = 20


class Bandit:
    """Chooses among operators by the upper confidence bound on their rate of improvement."""

    def __init__(self, operators: int, exploration: float) -> None:
        self.exploration = exploration
        self.uses = [0] * operators
        self.rewards: list[deque[bool]] = [deque(maxlen=_MEMORY) for _ in range(operators)]

    def choose(self, agents: int) -> np.ndarray:
        """An operator for each agent. Each choice counts as a use before the next is made."""
        quality = [sum(rewards) / max(len(rewards), 1) for rewards in self.rewards]
        chosen = []
        for _ in range(agents):
            total = sum(self.uses)
            scores = [
                upper_confidence(q, uses, total, self.exploration)
                for q, uses in zip(quality, self.uses, strict=True)
            ]
            chosen.append(scores.index(max(scores)))
            self.uses[chosen[-1]] += 1
        return np.array(chosen)

    def reward(self, chosen: np.ndarray, improved: np.ndarray) -> None:
        """Learn whether each agent's operator strictly improved it."""
        for operator, reward in zip(chosen.tolist(), improved.tolist(), strict=True):
            self.rewards[operator].append(reward)
